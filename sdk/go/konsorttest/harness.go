// Package konsorttest runs a reconciler natively, under "go test".
package konsorttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	konsort "konsort.dev/sdk"
)

// A Harness is a CR and the world around it, as "konsort plugin capture" writes that. It checks no grants.
type Harness struct {
	Resource konsort.Object
	Args     any
	Children []any
	NowMs    int64
	// Objects are those that can be read.
	Objects []any
	Files   map[string]Bytes
	Folders map[string][]string
	// HTTP has the answers to requests, in order. Each is used once.
	HTTP    []Exchange
	Motifs  []konsort.Motif
	Renders []Rendering
	// Calls are the HTTP requests so far.
	Calls []konsort.HTTPRequest
}

// An Exchange is the answer to one HTTP request, or else its Failure.
type Exchange struct {
	Method, URL string
	Status      int
	Headers     [][2]string
	Body        Bytes
	Failure     string
}

// A Rendering is what a motif gave for one instance.
type Rendering struct {
	Motif, Instance string
	Plan            struct {
		Objects []struct {
			konsort.Child
			Policy string
		}
		Status any
	}
}

// Bytes are text in a case where they can be, and else a list of numbers.
type Bytes []byte

// UnmarshalJSON reads either form.
func (b *Bytes) UnmarshalJSON(recorded []byte) error {
	var text string
	if json.Unmarshal(recorded, &text) != nil {
		return json.Unmarshal(recorded, (*[]byte)(b))
	}
	*b = Bytes(text)
	return nil
}

// New has a CR of this name, in the namespace "default".
func New(name string, spec any) *Harness {
	metadata := konsort.Object{"name": name, "namespace": "default"}
	return &Harness{Resource: konsort.Object{"metadata": metadata, "spec": spec}}
}

// FromCase reads a file that "konsort plugin capture" wrote.
func FromCase(path string) (*Harness, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	harness := new(Harness)
	return harness, json.Unmarshal(text, harness)
}

// Call is what to pass to konsort.Reconcile or konsort.Finalize.
func (h *Harness) Call() *konsort.Call {
	call := &konsort.Call{Resource: marshal(h.Resource), Args: marshal(h.Args), Now: time.UnixMilli(h.NowMs).UTC(), Host: h}
	for _, child := range h.Children {
		call.Children = append(call.Children, marshal(child))
	}
	return call
}

// Planned gives the plan's manifest with this kind and name, or nil.
func Planned(plan konsort.Plan, kind, name string) konsort.Object {
	children, err := plan.Children()
	if err != nil {
		panic(err)
	}
	for _, child := range children {
		if header := headerOf(child.Manifest); header.Kind.Kind == kind && header.Metadata.Name == name {
			return child.Manifest.(konsort.Object)
		}
	}
	return nil
}

// Get is part of konsort.Host.
func (h *Harness) Get(object konsort.ObjectRef) (json.RawMessage, error) {
	all, err := h.List(object.Kind, object.Namespace, nil)
	for _, found := range all {
		if headerOf(found).Metadata.Name == object.Name {
			return found, nil
		}
	}
	return nil, err
}

// List is part of konsort.Host.
func (h *Harness) List(kind konsort.Kind, namespace string, labels map[string]string) ([]json.RawMessage, error) {
	var found []json.RawMessage
	for _, object := range h.Objects {
		header := headerOf(object)
		own := header.Metadata
		matches := header.Kind == kind && (namespace == "" || own.Namespace == "" || own.Namespace == namespace)
		for key, wanted := range labels {
			value, isSet := own.Labels[key]
			matches = matches && isSet && value == wanted
		}
		if matches {
			found = append(found, marshal(object))
		}
	}
	return found, nil
}

// Send is part of konsort.Host.
func (h *Harness) Send(request konsort.HTTPRequest) (konsort.HTTPResponse, error) {
	h.Calls = append(h.Calls, request)
	at := slices.IndexFunc(h.HTTP, func(known Exchange) bool {
		return known.Method == request.Method && known.URL == request.URL
	})
	if at < 0 {
		return konsort.HTTPResponse{}, fmt.Errorf("the harness has no answer to %s %s", request.Method, request.URL)
	}
	exchange := h.HTTP[at]
	h.HTTP = h.HTTP[at+1:]
	if exchange.Status == 0 {
		return konsort.HTTPResponse{}, konsort.Transient(errors.New(exchange.Failure))
	}

	response := konsort.HTTPResponse{Status: exchange.Status, Headers: map[string]string{}, Body: exchange.Body}
	for _, pair := range exchange.Headers {
		response.Headers[pair[0]] = pair[1]
	}
	return response, nil
}

// ReadFile is part of konsort.Host.
func (h *Harness) ReadFile(path string) ([]byte, error) {
	if contents, exists := h.Files[path]; exists {
		return contents, nil
	}
	return nil, fmt.Errorf("the harness has no file %s", path)
}

// ReadDir is part of konsort.Host.
func (h *Harness) ReadDir(path string) ([]string, error) {
	if names, exists := h.Folders[path]; exists {
		return names, nil
	}
	return nil, fmt.Errorf("the harness has no folder %s", path)
}

// LoadedMotifs is part of konsort.Host.
func (h *Harness) LoadedMotifs() []konsort.Motif {
	return h.Motifs
}

var policies = map[string]konsort.Policy{
	"create-once":      konsort.CreateOnce,
	"create-if-absent": konsort.CreateIfAbsent,
	"keep":             konsort.Keep,
}

// Render is part of konsort.Host.
func (h *Harness) Render(motif string, instance konsort.Instance, _ json.RawMessage) (konsort.Plan, error) {
	for _, known := range h.Renders {
		if known.Motif != motif || known.Instance != instance.Name {
			continue
		}
		plan := konsort.Plan{Status: known.Plan.Status}
		for _, recorded := range known.Plan.Objects {
			recorded.Child.Policy = policies[recorded.Policy]
			plan.Objects = append(plan.Objects, recorded.Child)
		}
		return plan, nil
	}
	return konsort.Plan{}, fmt.Errorf("the harness has no motif %s", motif)
}

// marshal panics, since a value that is no JSON is a mistake in the test.
func marshal(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func headerOf(object any) (header konsort.Header) {
	if err := json.Unmarshal(marshal(object), &header); err != nil {
		panic(err)
	}
	return header
}
