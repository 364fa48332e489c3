package konsort

import (
	"cmp"
	"encoding/json"
	"maps"
	"time"
)

// A Mode says what a plan is for.
type Mode uint8

const (
	// Live is for a plan that will be carried out.
	Live Mode = iota
	// Shadow is for one that is only tried. HTTP is refused, but for reads that its grant allows.
	Shadow
	// Offline has no cluster. HTTP is refused.
	Offline
)

// Metadata is the part of an object's metadata that most reconcilers need.
type Metadata struct {
	Name, Namespace, UID string
	Generation           int64
	Labels, Annotations  map[string]string
}

// A Header is what every object has.
type Header struct {
	Kind
	Metadata Metadata
}

// A Motif is a reusable piece of a plan.
type Motif struct {
	Name string
	// Contract is nil unless it is a resource type.
	Contract *Contract
}

// A Contract is what a resource type promises: the keys of its Secret, and its users' variables.
type Contract struct {
	Keys      []string
	Variables []Variable
}

// A Variable is an environment variable, and the Secret key that feeds it.
type Variable struct {
	Name, Key string
}

// An Instance is one use of a motif. Only Resource, which is an import's "as", must be set.
type Instance struct {
	// Name is the stem of its objects' names: <system>-<resource> by default.
	Name string
	// Namespace and System are the CR's namespace and name by default.
	Namespace, System string
	Resource          string
}

// Host is what a reconciler can ask of the host, which is the real one or the test harness.
type Host interface {
	// Get gives nil for an object that does not exist.
	Get(object ObjectRef) (json.RawMessage, error)
	List(kind Kind, namespace string, labels map[string]string) ([]json.RawMessage, error)
	Send(request HTTPRequest) (HTTPResponse, error)
	ReadFile(path string) ([]byte, error)
	ReadDir(path string) ([]string, error)
	LoadedMotifs() []Motif
	Render(motif string, instance Instance, inputs json.RawMessage) (Plan, error)
}

// A Request is one CR, and the world around it. Its methods read into pointers, as json.Unmarshal does.
type Request[Spec any] struct {
	Metadata
	Spec Spec
	Now  time.Time
	Mode Mode

	call *Call
}

// Resource reads the whole CR.
func (r *Request[Spec]) Resource(into any) error {
	r.call.hasReadState = true
	return json.Unmarshal(r.call.Resource, into)
}

// Status reads the CR's status, as the last plans left it.
func (r *Request[Spec]) Status(into any) error {
	return r.Resource(&struct{ Status any }{into})
}

// Children reads the children that exist into a slice, oldest first. Secrets come without their values.
func (r *Request[Spec]) Children(into any) error {
	r.call.hasReadState = true
	return unmarshalAll(r.call.Children, into)
}

// Child reads the child with this kind and name, and says whether it exists.
func (r *Request[Spec]) Child(kind, name string, into any) (bool, error) {
	var headers []Header
	if err := r.Children(&headers); err != nil {
		return false, err
	}
	for at, header := range headers {
		if header.Kind.Kind == kind && header.Metadata.Name == name {
			return true, json.Unmarshal(r.call.Children[at], into)
		}
	}
	return false, nil
}

// Get reads an object, and says whether it exists. It needs grants.read. A change to the object requeues the CR.
func (r *Request[Spec]) Get(object ObjectRef, into any) (bool, error) {
	object.Namespace = cmp.Or(object.Namespace, r.Namespace)
	found, err := r.call.Host.Get(object)
	if err != nil || found == nil {
		return false, err
	}
	return true, json.Unmarshal(found, into)
}

// List reads the objects that have all of labels into a slice. With no namespace, it looks in all that are granted.
func (r *Request[Spec]) List(kind Kind, namespace string, labels map[string]string, into any) error {
	found, err := r.call.Host.List(kind, namespace, labels)
	if err != nil {
		return err
	}
	return unmarshalAll(found, into)
}

// HTTP calls an API. It needs grants.http. Any status is a response, and not an error.
func (r *Request[Spec]) HTTP(request HTTPRequest) (HTTPResponse, error) {
	request.Method = cmp.Or(request.Method, "GET")
	if request.JSON != nil {
		body, err := json.Marshal(request.JSON)
		if err != nil {
			return HTTPResponse{}, err
		}
		headers := map[string]string{"content-type": "application/json"}
		maps.Copy(headers, request.Headers)
		request.Headers, request.Body = headers, body
	}
	return r.call.Host.Send(request)
}

// ReadFile reads a file, by a path that starts with a folder of grants.files.
func (r *Request[Spec]) ReadFile(path string) ([]byte, error) {
	return r.call.Host.ReadFile(path)
}

// ReadDir gives the names in a granted folder, sorted.
func (r *Request[Spec]) ReadDir(path string) ([]string, error) {
	return r.call.Host.ReadDir(path)
}

// Motifs gives those that the host has loaded. There are none without About.RendersMotifs.
func (r *Request[Spec]) Motifs() []Motif {
	return r.call.Host.LoadedMotifs()
}

// Render renders a motif. Add its Objects to your own.
func (r *Request[Spec]) Render(motif string, instance Instance, inputs Object) (Plan, error) {
	instance.Namespace = cmp.Or(instance.Namespace, r.Namespace)
	instance.System = cmp.Or(instance.System, r.Name)
	instance.Name = cmp.Or(instance.Name, instance.System+"-"+instance.Resource)
	if inputs == nil {
		inputs = Object{}
	}
	text, err := json.Marshal(inputs)
	if err != nil {
		return Plan{}, err
	}
	return r.call.Host.Render(motif, instance, text)
}

func unmarshalAll(objects []json.RawMessage, into any) error {
	list, err := json.Marshal(append([]json.RawMessage{}, objects...))
	if err != nil {
		return err
	}
	return json.Unmarshal(list, into)
}
