package konsort

import "time"

// An Object is any JSON object, such as a manifest.
type Object = map[string]any

// A Kind is a kind at one API version.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// A Policy says when a planned object is written.
type Policy uint8

const (
	// Apply creates it when it is absent, and updates it when it differs.
	Apply Policy = iota
	// CreateOnce creates it once in the CR's life; then it is never updated, pruned or made again.
	CreateOnce
	// CreateIfAbsent creates it whenever it is absent, and otherwise uses it as it is.
	CreateIfAbsent
	// Keep neither creates, updates nor prunes it.
	Keep
)

// A Child is a manifest, and how it is kept.
type Child struct {
	// Manifest is an Object, or a type of k8s.io/api. With no namespace, it goes into the CR's.
	Manifest any
	Policy   Policy
	// Retain lets it outlive the plan and the CR.
	Retain       bool
	SecretValues SecretValues
}

// An ObjectRef names an object. With no namespace, it is in the CR's.
type ObjectRef struct {
	Kind            Kind
	Namespace, Name string
}

// An ObjectPatch sets fields on an object that the CR does not own. It needs grants.patch.
type ObjectPatch struct {
	Manifest Object `json:"manifest"`
	// Force lets it take a field that another manager has set.
	Force bool `json:"force"`
}

// An Event is raised if carrying out the plan changes anything.
type Event struct {
	Warning bool
	// Reason is one word in upper camel case.
	Reason  string
	Message string
}

// A Plan is everything that should follow from one request.
type Plan struct {
	// Objects are the children, each a manifest or a Child. One that is not listed is deleted.
	Objects []any
	// Remove are children to delete now, even retained ones.
	Remove  []ObjectRef
	Patches []ObjectPatch
	// Status is a merge patch for the CR's status.
	Status any
	// Patch is a merge patch for the CR's spec, labels and annotations.
	Patch        any
	Events       []Event
	RequeueAfter time.Duration
	// Awaiting, from Finalize, keeps the CR and says what is awaited.
	Awaiting string
}

// Children gives each of the plan's objects as a Child, whose Manifest is an Object.
func (p Plan) Children() ([]Child, error) {
	children := make([]Child, 0, len(p.Objects))
	for _, object := range p.Objects {
		child := Child{Manifest: object}
		switch wrapped := object.(type) {
		case Child:
			child = wrapped
		case *Child:
			child = *wrapped
		}

		manifest, err := manifestOf(child.Manifest)
		if err != nil {
			return nil, err
		}
		child.Manifest = manifest
		children = append(children, child)
	}
	return children, nil
}

// ConfigMap is a ConfigMap with this data.
func ConfigMap(name string, data map[string]string) Object {
	return Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": Object{"name": name}, "data": data}
}

// Secret is a Secret whose values the plugin describes, and never sees.
func Secret(name string, values SecretValues) Child {
	manifest := Object{"apiVersion": "v1", "kind": "Secret", "metadata": Object{"name": name}}
	return Child{Manifest: manifest, SecretValues: values}
}
