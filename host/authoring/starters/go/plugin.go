package main

import konsort "konsort.dev/sdk"

// Plugin's fields are the Katalog's args.
type Plugin struct{}

type Spec struct {
	Name string `json:"name"`
}

func (Plugin) Reconcile(request *konsort.Request[Spec]) (konsort.Plan, error) {
	data := map[string]string{"greeting": "Hello, " + request.Spec.Name + "!"}
	return konsort.Plan{Objects: []any{konsort.ConfigMap(request.Name, data)}}, nil
}

func init() { konsort.Export[Plugin](konsort.About{Name: "PLUGIN_NAME"}) }

func main() {}
