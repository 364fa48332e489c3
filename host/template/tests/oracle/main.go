// Prints what Go's text/template makes of each case, or null where it fails:
//
//	go run . < cases.json > expected.json
//
// As in Orkestra, integers are int64, a missing key prints nothing, and the output is trimmed.
package main

import (
	"encoding/json"
	"log"
	"os"
	"strings"
	"text/template"
)

func typed(value any) any {
	switch v := value.(type) {
	case json.Number:
		if integer, err := v.Int64(); err == nil {
			return integer
		}
		float, _ := v.Float64()
		return float
	case []any:
		for i := range v {
			v[i] = typed(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = typed(v[key])
		}
	}
	return value
}

func render(source string, data any) *string {
	var out strings.Builder
	parsed, err := template.New("case").Option("missingkey=zero").Parse(source)
	if err != nil || parsed.Execute(&out, data) != nil {
		return nil
	}
	text := strings.TrimSpace(strings.ReplaceAll(out.String(), "<no value>", ""))
	return &text
}

func main() {
	var cases struct {
		Data      any
		Templates []string
	}
	decoder := json.NewDecoder(os.Stdin)
	decoder.UseNumber()
	if err := decoder.Decode(&cases); err != nil {
		log.Fatal(err)
	}
	data := typed(cases.Data)
	expected := map[string]*string{}
	for _, source := range cases.Templates {
		expected[source] = render(source, data)
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(expected); err != nil {
		log.Fatal(err)
	}
}
