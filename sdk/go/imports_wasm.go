package konsort

import "encoding/json"

//go:wasmimport konsort:plugin/log@1.0.0 panicked
func logPanicked(message string)

//go:wasmimport konsort:plugin/cluster@1.0.0 get
func clusterGet(apiVersion, kind string, hasNamespace uint32, namespace, name string, result uint32)

//go:wasmimport konsort:plugin/cluster@1.0.0 find
func clusterFind(apiVersion, kind string, hasNamespace uint32, namespace string, labels, labelCount, result uint32)

//go:wasmimport konsort:plugin/http@1.0.0 send
func httpSend(method, url string, headers, headerCount uint32, body string, result uint32)

//go:wasmimport konsort:plugin/files@1.0.0 read
func filesRead(path string, result uint32)

//go:wasmimport konsort:plugin/files@1.0.0 entries
func filesEntries(path string, result uint32)

//go:wasmimport konsort:plugin/motifs@1.0.0 loaded
func motifsLoaded(result uint32)

//go:wasmimport konsort:plugin/motifs@1.0.0 render
func motifsRender(motif, name, namespace, system, resource, inputs string, result uint32)

// imports is the real host. A result's first word is 1 for a failure.
type imports struct{}

func (imports) Get(object ObjectRef) (json.RawMessage, error) {
	address, result := room(4)
	kind := object.Kind
	clusterGet(kind.APIVersion, kind.Kind, flag(object.Namespace != ""), object.Namespace, object.Name, address)
	if result[0] == 1 {
		return nil, liftFailure(result[1:])
	}
	return result[1:].optional(), nil
}

func (imports) List(kind Kind, namespace string, labels map[string]string) ([]json.RawMessage, error) {
	address, result := room(4)
	pairs := lowerPairs(labels)
	clusterFind(kind.APIVersion, kind.Kind, flag(namespace != ""), namespace, pairs[0], pairs[1], address)
	if result[0] == 1 {
		return nil, liftFailure(result[1:])
	}
	return liftList(result[1:], 2, liftJSON), nil
}

func (imports) Send(request HTTPRequest) (HTTPResponse, error) {
	address, result := room(6)
	pairs := lowerPairs(request.Headers)
	httpSend(request.Method, request.URL, pairs[0], pairs[1], string(request.Body), address)
	if result[0] == 1 {
		return HTTPResponse{}, liftFailure(result[1:])
	}

	response := HTTPResponse{Status: int(result[1]), Headers: map[string]string{}, Body: result[4:].bytes()}
	for _, pair := range liftList(result[2:], 4, func(w words) words { return w }) {
		response.Headers[pair.text()] = pair[2:].text()
	}
	return response, nil
}

func (imports) ReadFile(path string) ([]byte, error) {
	address, result := room(4)
	filesRead(path, address)
	if result[0] == 1 {
		return nil, liftFailure(result[1:])
	}
	return result[1:].bytes(), nil
}

func (imports) ReadDir(path string) ([]string, error) {
	address, result := room(4)
	filesEntries(path, address)
	if result[0] == 1 {
		return nil, liftFailure(result[1:])
	}
	return liftList(result[1:], 2, words.text), nil
}

func (imports) LoadedMotifs() []Motif {
	address, result := room(2)
	motifsLoaded(address)
	return liftList(result, descriptionSize, liftMotif)
}

func (imports) Render(motif string, instance Instance, inputs json.RawMessage) (Plan, error) {
	// A plan has a u64, so it starts at the third word.
	address, result := room(2 + planSize)
	motifsRender(motif, instance.Name, instance.Namespace, instance.System, instance.Resource, string(inputs), address)
	if result[0] == 1 {
		return Plan{}, liftFailure(result[2:])
	}
	return liftPlan(result[2:]), nil
}
