package konsort

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"
)

//go:wasmexport konsort:plugin/planner@1.0.0#describe
func describe() uint32 {
	defer reportPanic()
	if exported.reconcile == nil {
		panic("call konsort.Export from an init function, since main never runs")
	}

	about := exported.about
	// A schema is always JSON.
	inputs, _ := jsonOf(schemaOf(exported.args))
	schemas, _ := jsonOf(Object{"spec": schemaOf(exported.spec), "status": schemaOf(reflect.TypeOf(about.Status))})
	noKinds, noContract := words{store(nil), 0}, make(words, 5)
	return store(slices.Concat(
		texts(about.Name, cmp.Or(about.Version, "0.1.0"), about.Summary, inputs),
		noKinds,
		noContract,
		words{flag(exported.finalizes) | flag(about.RendersMotifs)<<8},
		texts(schemas),
	))
}

//go:wasmexport konsort:plugin/planner@1.0.0#reconcile
func reconcile(resource, args string, children, childCount uint32, nowMs int64, mode uint32, _ string) uint32 {
	return answer(exported.reconcile, liftCall(resource, args, words{children, childCount}, nowMs, mode))
}

//go:wasmexport konsort:plugin/planner@1.0.0#finalize
func finalize(resource, args string, children, childCount uint32, nowMs int64, mode uint32, _ string) uint32 {
	return answer(exported.finalize, liftCall(resource, args, words{children, childCount}, nowMs, mode))
}

func liftCall(resource, args string, children words, nowMs int64, mode uint32) *Call {
	return &Call{
		Resource: []byte(resource),
		Args:     []byte(args),
		Children: liftList(children, 2, liftJSON),
		Now:      time.UnixMilli(nowMs).UTC(),
		Mode:     Mode(mode),
		Host:     imports{},
	}
}

// answer gives the address of a result<plan, failure>.
func answer(step func(*Call) (Plan, error), call *Call) uint32 {
	defer reportPanic()

	var lowered words
	var transient *TransientError
	plan, err := step(call)
	switch {
	case err == nil:
		patches := append([]ObjectPatch{}, plan.Patches...)
		lowered, err = lowerPlan(plan, Object{"stateless": !call.hasReadState, "patches": patches})
	case errors.As(err, &transient) && transient.RetryAfter > 0:
		lowered, err = lowerDelayed(err.Error(), transient.RetryAfter)
	}

	address, result := room(2 + planSize)
	if err != nil {
		copy(result, append(words{1, 0, flag(transient != nil)}, texts(valid(err.Error()))...))
	} else {
		copy(result[2:], lowered)
	}
	return address
}

// reportPanic gives a panic's message and stack to the host, and ends the instance.
func reportPanic() {
	cause := recover()
	if cause == nil {
		return
	}

	var places []string
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		isPlumbing := strings.HasPrefix(frame.File, "runtime/") || strings.HasPrefix(frame.File, "konsort.dev/sdk")
		if !isPlumbing && strings.HasSuffix(frame.File, ".go") {
			places = append(places, fmt.Sprintf("%s:%d", frame.File, frame.Line))
		}
	}
	logPanicked(valid(fmt.Sprintf("%v (at %s)", cause, strings.Join(places, ", "))))
	os.Exit(2)
}
