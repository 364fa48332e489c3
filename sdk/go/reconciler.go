// Package konsort is for writing a Konsort reconciler in Go.
package konsort

import (
	"encoding/json"
	"errors"
	"reflect"
	"time"
)

// A Reconciler decides what should exist for a CR. It is a struct whose fields are the Katalog's args.
// Every call runs in a fresh instance, which remembers nothing.
//
// A field of the args or the spec is required, unless it is a pointer, or its tags have omitempty, omitzero or
// default. The tag doc describes it.
type Reconciler[Spec any] interface {
	Reconcile(request *Request[Spec]) (Plan, error)
}

// A Finalizer cleans up after a deleted CR, which goes once Finalize returns a plan that is not Awaiting.
type Finalizer[Spec any] interface {
	Finalize(request *Request[Spec]) (Plan, error)
}

// About is what a plugin says of itself.
type About struct {
	Name, Version, Summary string
	// Status is a value of the type of the CR's status. "konsort generate crds" uses it, and the spec's type.
	Status any
	// RendersMotifs lets it render motifs. The host then needs the rights for their kinds.
	RendersMotifs bool
}

// A Call is a request whose spec and args have not been checked yet.
type Call struct {
	Resource json.RawMessage
	Args     json.RawMessage
	Children []json.RawMessage
	Now      time.Time
	Mode     Mode
	Host     Host

	// Whether something was read that carrying out a plan changes.
	hasReadState bool
}

var exported struct {
	about               About
	args, spec          reflect.Type
	finalizes           bool
	reconcile, finalize func(*Call) (Plan, error)
}

// Export makes R the plugin's reconciler. Call it from an init function, since main never runs.
func Export[R Reconciler[Spec], Spec any](about About) {
	exported.about = about
	exported.args = reflect.TypeFor[R]()
	exported.spec = reflect.TypeFor[Spec]()
	_, exported.finalizes = finalizerOf[Spec](new(R))
	exported.reconcile = Reconcile[R]
	exported.finalize = Finalize[R]
}

// Reconcile makes one call of R.
func Reconcile[R Reconciler[Spec], Spec any](call *Call) (Plan, error) {
	reconciler, request, err := prepare[R, Spec](call)
	if err != nil {
		return Plan{}, err
	}
	return (*reconciler).Reconcile(request)
}

// Finalize makes one call of R, which must be a Finalizer.
func Finalize[R Reconciler[Spec], Spec any](call *Call) (Plan, error) {
	reconciler, request, err := prepare[R, Spec](call)
	if err != nil {
		return Plan{}, err
	}
	finalizer, ok := finalizerOf[Spec](reconciler)
	if !ok {
		return Plan{}, errors.New("the reconciler has no Finalize method")
	}
	return finalizer.Finalize(request)
}

// finalizerOf finds the method, whether R is a struct or a pointer to one.
func finalizerOf[Spec, R any](reconciler *R) (Finalizer[Spec], bool) {
	for _, receiver := range []any{*reconciler, reconciler} {
		if finalizer, ok := receiver.(Finalizer[Spec]); ok {
			return finalizer, true
		}
		// Or its CRs would go with no clean-up, in silence.
		if _, isMistyped := reflect.TypeOf(receiver).MethodByName("Finalize"); isMistyped {
			panic("Finalize must have the same signature as Reconcile")
		}
	}
	return nil, false
}

func prepare[R, Spec any](call *Call) (*R, *Request[Spec], error) {
	reconciler := new(R)
	if err := parse("args", call.Args, reconciler); err != nil {
		return nil, nil, err
	}

	var resource struct {
		Metadata Metadata
		Spec     json.RawMessage
	}
	if err := json.Unmarshal(call.Resource, &resource); err != nil {
		return nil, nil, err
	}
	request := &Request[Spec]{Metadata: resource.Metadata, Now: call.Now, Mode: call.Mode, call: call}
	return reconciler, request, parse("spec", resource.Spec, &request.Spec)
}
