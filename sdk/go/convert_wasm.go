package konsort

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// The WIT's records to and from words. Their layout never changes.

// The sizes of records, in words.
const (
	descriptionSize = 18
	eventSize       = 5
	objectRefSize   = 9
	partSize        = 5
	planSize        = 22
	plannedSize     = 7
	secretValueSize = 4
)

// The cases of secret-part.
const (
	textPart = iota
	randomPart
	keyPart
)

// jsonOf gives an empty string for nil.
func jsonOf(value any) (string, error) {
	text, err := json.Marshal(value)
	if string(text) == "null" {
		return "", err
	}
	return string(text), err
}

// valid keeps a message with stray bytes from trapping.
func valid(message string) string {
	return strings.ToValidUTF8(message, "\uFFFD")
}

func lowerPlan(plan Plan, extensions Object) (words, error) {
	children, childErr := plan.Children()
	status, statusErr := jsonOf(plan.Status)
	patch, patchErr := jsonOf(plan.Patch)
	more, moreErr := jsonOf(extensions)
	if err := errors.Join(childErr, statusErr, patchErr, moreErr); err != nil {
		return nil, err
	}

	delay := uint64(max(plan.RequeueAfter.Milliseconds(), 0))
	return slices.Concat(
		lowerList(children, lowerChild),
		lowerList(plan.Remove, lowerObjectRef),
		optional(status),
		optional(patch),
		lowerList(plan.Events, lowerEvent),
		words{flag(plan.RequeueAfter != 0), 0, uint32(delay), uint32(delay >> 32)},
		optional(valid(plan.Awaiting)),
		texts(more),
		words{0},
	), nil
}

// lowerDelayed gives a failure as a plan, since only that has room for a delay. A host that knows of none refuses
// its status.
func lowerDelayed(message string, delay time.Duration) (words, error) {
	plan, err := lowerPlan(Plan{}, Object{"retry": Object{"message": message, "afterMs": delay.Milliseconds()}})
	if err == nil {
		copy(plan[4:], optional("null"))
	}
	return plan, err
}

func lowerChild(child Child) words {
	// Plan.Children has read it from JSON.
	manifest, _ := jsonOf(child.Manifest)
	values := lowerList(slices.Sorted(maps.Keys(child.SecretValues)), func(key string) words {
		return append(texts(key), lowerList(child.SecretValues[key], lowerPart)...)
	})
	return slices.Concat(texts(manifest), words{uint32(child.Policy) | flag(child.Retain)<<8}, values, texts("{}"))
}

func lowerPart(part SecretPart) words {
	switch {
	case part.Secret != "":
		return append(words{keyPart}, texts(part.Secret, part.Key)...)
	case part.Length != 0 || part.Alphabet != "":
		return slices.Concat(words{randomPart, part.Length}, texts(part.Alphabet), words{0})
	default:
		return slices.Concat(words{textPart}, texts(part.Text), words{0, 0})
	}
}

func lowerObjectRef(object ObjectRef) words {
	return slices.Concat(texts(object.Kind.APIVersion, object.Kind.Kind), optional(object.Namespace), texts(object.Name))
}

func lowerEvent(event Event) words {
	return append(words{flag(event.Warning)}, texts(event.Reason, valid(event.Message))...)
}

func lowerPairs(pairs map[string]string) words {
	return lowerList(slices.Sorted(maps.Keys(pairs)), func(key string) words { return texts(key, pairs[key]) })
}

// liftPlan reads a motif's plan.
func liftPlan(w words) Plan {
	plan := Plan{
		Objects:      liftList(w, plannedSize, liftChild),
		Remove:       liftList(w[2:], objectRefSize, liftObjectRef),
		Events:       liftList(w[10:], eventSize, liftEvent),
		RequeueAfter: time.Duration(uint64(w[14])|uint64(w[15])<<32) * time.Millisecond,
	}
	if status := w[4:].optional(); status != nil {
		plan.Status = json.RawMessage(status)
	}
	return plan
}

func liftChild(w words) any {
	var manifest Object
	// The host has checked it.
	_ = decode(w.bytes(), &manifest)
	child := Child{Manifest: manifest, Policy: Policy(w[2]), Retain: w[2]>>8&1 == 1, SecretValues: SecretValues{}}
	for _, value := range liftList(w[3:], secretValueSize, slices.Clip) {
		child.SecretValues[value.text()] = liftList(value[2:], partSize, liftPart)
	}
	return child
}

func liftPart(w words) SecretPart {
	switch w[0] {
	case randomPart:
		return Random(w[1], w[2:].text())
	case keyPart:
		return SecretKey(w[1:].text(), w[3:].text())
	default:
		return Text(w[1:].text())
	}
}

func liftObjectRef(w words) ObjectRef {
	return ObjectRef{Kind: Kind{w.text(), w[2:].text()}, Namespace: string(w[4:].optional()), Name: w[7:].text()}
}

func liftEvent(w words) Event {
	return Event{Warning: w[0] == 1, Reason: w[1:].text(), Message: w[3:].text()}
}

func liftMotif(w words) Motif {
	motif := Motif{Name: w.text()}
	if contract := w[10:]; contract[0] == 1 {
		motif.Contract = &Contract{
			Keys:      liftList(contract[1:], 2, words.text),
			Variables: liftList(contract[3:], 4, func(w words) Variable { return Variable{w.text(), w[2:].text()} }),
		}
	}
	return motif
}

func liftJSON(w words) json.RawMessage { return w.bytes() }

func liftFailure(w words) error {
	err := errors.New(w[1:].text())
	if w[0] == 1 {
		return Transient(err)
	}
	return err
}
