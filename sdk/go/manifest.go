package konsort

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// The packages of k8s.io/api whose group is not their name and ".k8s.io".
var groups = map[string]string{
	"apiserverinternal": "internal.apiserver.k8s.io/",
	"apps":              "apps/",
	"autoscaling":       "autoscaling/",
	"batch":             "batch/",
	"core":              "",
	"flowcontrol":       "flowcontrol.apiserver.k8s.io/",
	"policy":            "policy/",
	"rbac":              "rbac.authorization.k8s.io/",
}

// manifestOf gives a value as JSON has it. A type of k8s.io/api needs no TypeMeta.
func manifestOf(value any) (Object, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var manifest Object
	if err := decode(text, &manifest); err != nil || manifest == nil {
		return nil, fmt.Errorf("the plan has a %T that is no manifest", value)
	}

	typ := reflect.Indirect(reflect.ValueOf(value)).Type()
	path, isBuiltIn := strings.CutPrefix(typ.PkgPath(), "k8s.io/api/")
	if !isBuiltIn {
		return manifest, nil
	}
	name, version, _ := strings.Cut(path, "/")
	group, isIrregular := groups[name]
	if !isIrregular {
		group = name + ".k8s.io/"
	}
	manifest["apiVersion"] = group + version
	manifest["kind"] = typ.Name()
	// These types write a status even when it is empty.
	delete(manifest, "status")
	return manifest, nil
}

// decode is json.Unmarshal, but keeps every digit of a number.
func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}
