// See ../rust/src/lib.rs.
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	konsort "konsort.dev/sdk"
)

var configMap = konsort.Kind{APIVersion: "v1", Kind: "ConfigMap"}

type Plugin struct {
	Greeting string `json:"greeting" default:"Hello"`
}

type Spec struct {
	Name     string   `json:"name" doc:"Whom to greet."`
	Replicas int      `json:"replicas" default:"1"`
	Act      string   `json:"act,omitempty"`
	URL      string   `json:"url,omitempty"`
	Tags     []string `json:"tags,omitempty"`
}

type Status struct {
	Greeting string `json:"greeting,omitempty"`
}

func (p Plugin) Reconcile(request *konsort.Request[Spec]) (plan konsort.Plan, err error) {
	greeting := p.Greeting + ", " + request.Spec.Name + "!"
	plan.Status = Status{greeting}
	plan.Objects = []any{&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: request.Name},
		Data:       map[string]string{"greeting": greeting, "replicas": strconv.Itoa(request.Spec.Replicas)},
	}}

	switch request.Spec.Act {
	case "lifetimes":
		plan.Objects = append(plan.Objects, lifetimes(request.Name)...)
		plan.Events = []konsort.Event{{Reason: "Greeted", Message: "it said hello"}}
	case "effects":
		return effects(), nil
	case "survey":
		return survey(request)
	case "http":
		var answer any
		answer, err = post(request)
		plan.Status = konsort.Object{"greeting": greeting, "answer": answer}
	case "permanent":
		err = errors.New("never")
	case "transient":
		err = konsort.Transient(errors.New("not now"))
	case "delayed":
		err = konsort.RetryAfter(errors.New("later"), 90*time.Second)
	case "crash":
		panic("boom")
	case "print":
		for line := range 400 {
			fmt.Fprintln(os.Stderr, "line", line, strings.Repeat("x", 100))
		}
	}
	return plan, err
}

func (Plugin) Finalize(request *konsort.Request[Spec]) (konsort.Plan, error) {
	if request.Spec.Act == "wait" {
		return konsort.Plan{Awaiting: "the archive"}, nil
	}
	return konsort.Plan{Events: []konsort.Event{{Reason: "Cleaned", Message: "it is gone"}}}, nil
}

func lifetimes(name string) []any {
	marker := func(end string) konsort.Object { return konsort.ConfigMap(name+"-"+end, map[string]string{"a": "b"}) }
	return []any{
		konsort.Child{Manifest: marker("once"), Policy: konsort.CreateOnce},
		konsort.Child{Manifest: marker("absent"), Policy: konsort.CreateIfAbsent, Retain: true},
		konsort.Child{Manifest: marker("kept"), Policy: konsort.Keep},
		konsort.Secret(name, konsort.SecretValues{
			"password": konsort.Password(16),
			"url":      {konsort.Text("redis://:"), konsort.SecretKey(name, "password")},
		}),
	}
}

func effects() konsort.Plan {
	return konsort.Plan{
		Remove:       []konsort.ObjectRef{{Kind: configMap, Name: "old"}},
		Patch:        konsort.Object{"spec": konsort.Object{"replicas": 2}},
		Patches:      []konsort.ObjectPatch{{Manifest: konsort.ConfigMap("theirs", map[string]string{"a": "b"}), Force: true}},
		Events:       []konsort.Event{{Warning: true, Reason: "Careful", Message: "it changed things"}},
		RequeueAfter: 30 * time.Second,
	}
}

func post(request *konsort.Request[Spec]) (answer any, err error) {
	response, err := request.HTTP(konsort.HTTPRequest{
		Method:  "POST",
		URL:     request.Spec.URL,
		Headers: map[string]string{"x-trace": "7"},
		JSON:    konsort.Object{"name": request.Spec.Name},
	})
	if err == nil {
		err = response.Decode(&answer)
	}
	return answer, err
}

func names(objects []konsort.Header) (names []string) {
	for _, object := range objects {
		names = append(names, object.Metadata.Name)
	}
	return names
}

func survey(request *konsort.Request[Spec]) (konsort.Plan, error) {
	var settings, child corev1.ConfigMap
	if _, err := request.Get(konsort.ObjectRef{Kind: configMap, Name: "settings"}, &settings); err != nil {
		return konsort.Plan{}, err
	}

	var team, children []konsort.Header
	var status Status
	hasOther, otherErr := request.Get(konsort.ObjectRef{Kind: configMap, Name: "other"}, new(any))
	teamErr := request.List(configMap, "", map[string]string{"team": "a"}, &team)
	_, childErr := request.Child("ConfigMap", request.Name, &child)
	answer, postErr := post(request)
	file, fileErr := request.ReadFile("data/a.txt")
	folder, folderErr := request.ReadDir("data")
	cache, cacheErr := request.Render("cache", konsort.Instance{Resource: "sessions"}, konsort.Object{"memory": "80Mi"})
	stateErr := errors.Join(request.Children(&children), request.Status(&status))

	var keys []string
	for _, motif := range request.Motifs() {
		if motif.Name == "cache" {
			keys = motif.Contract.Keys
		}
	}
	found := konsort.Object{
		"settings": settings.Data,
		"hasOther": hasOther,
		"team":     names(team),
		"children": names(children),
		"child":    child.Data,
		"last":     status.Greeting,
		"now":      request.Now.Unix(),
		"tags":     request.Spec.Tags,
		"answer":   answer,
		"file":     string(file),
		"folder":   folder,
		"keys":     keys,
	}
	err := errors.Join(otherErr, teamErr, childErr, postErr, fileErr, folderErr, cacheErr, stateErr)
	return konsort.Plan{Objects: cache.Objects, Status: found}, err
}

func init() {
	konsort.Export[Plugin](konsort.About{Name: "conformance", Status: Status{}, RendersMotifs: true})
}

func main() {}
