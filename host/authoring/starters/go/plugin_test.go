package main

import (
	"testing"

	konsort "konsort.dev/sdk"
	"konsort.dev/sdk/konsorttest"
)

func TestGreetsByName(t *testing.T) {
	plan, err := konsort.Reconcile[Plugin](konsorttest.New("hello", Spec{Name: "Ada"}).Call())
	if err != nil {
		t.Fatal(err)
	}
	data := konsorttest.Planned(plan, "ConfigMap", "hello")["data"].(konsort.Object)
	if data["greeting"] != "Hello, Ada!" {
		t.Errorf("the data is %v", data)
	}
}
