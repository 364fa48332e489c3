package main

import (
	"encoding/json"
	"os"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	konsort "konsort.dev/sdk"
	"konsort.dev/sdk/konsorttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestACaseGivesItsRecordedStatusAndObjects(t *testing.T) {
	var recorded struct{ Outcome struct{ Plan konsort.Object } }
	if err := json.Unmarshal(must(os.ReadFile("case.json")), &recorded); err != nil {
		t.Fatal(err)
	}
	plan := must(konsort.Reconcile[Plugin](must(konsorttest.FromCase("case.json")).Call()))
	got, want := must(json.Marshal(plan.Status)), must(json.Marshal(recorded.Outcome.Plan["status"]))
	if string(got) != string(want) {
		t.Errorf("the status is %s, and was %s", got, want)
	}
	if konsorttest.Planned(plan, "Secret", "hi-sessions-app") == nil {
		t.Error("the motif's Secret is not planned")
	}
}

func TestABuiltInTypeNeedsNoTypeMeta(t *testing.T) {
	plan := konsort.Plan{Objects: []any{appsv1.Deployment{}, &networkingv1.Ingress{}, rbacv1.Role{}}}
	want := []string{"apps/v1", "networking.k8s.io/v1", "rbac.authorization.k8s.io/v1"}
	for at, child := range must(plan.Children()) {
		if manifest := child.Manifest.(konsort.Object); manifest["apiVersion"] != want[at] || manifest["status"] != nil {
			t.Errorf("it is %v", manifest)
		}
	}
}

func TestAReconcilerMayBeAPointer(t *testing.T) {
	plan := must(konsort.Finalize[*Plugin](konsorttest.New("hi", Spec{Name: "Ada", Act: "wait"}).Call()))
	if plan.Awaiting != "the archive" {
		t.Errorf("the plan is %v", plan)
	}
}
