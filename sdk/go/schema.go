package konsort

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A schema is the JSON Schema of a Go type. An empty one allows anything.
type schema struct {
	Type        string             `json:"type,omitempty"`
	Description string             `json:"description,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Properties  map[string]*schema `json:"properties,omitzero"`
	Required    []string           `json:"required,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Values      *schema            `json:"additionalProperties,omitempty"`
}

// schemaOf takes the types that enclose typ too, since a schema cannot contain itself.
func schemaOf(typ reflect.Type, enclosing ...reflect.Type) *schema {
	if typ == nil || slices.Contains(enclosing, typ) {
		return &schema{}
	}
	enclosing = append(slices.Clip(enclosing), typ)

	switch reflect.New(typ).Interface().(type) {
	case json.Unmarshaler:
		return &schema{}
	case encoding.TextUnmarshaler, *[]byte:
		return &schema{Type: "string"}
	}

	switch zero := reflect.Zero(typ); {
	case typ.Kind() == reflect.Pointer:
		return schemaOf(typ.Elem(), enclosing...)
	case typ.Kind() == reflect.Struct:
		return schemaOfStruct(typ, enclosing)
	case typ.Kind() == reflect.Slice, typ.Kind() == reflect.Array:
		return &schema{Type: "array", Items: schemaOf(typ.Elem(), enclosing...)}
	case typ.Kind() == reflect.Map:
		return &schema{Type: "object", Values: schemaOf(typ.Elem(), enclosing...)}
	case typ.Kind() == reflect.String:
		return &schema{Type: "string"}
	case typ.Kind() == reflect.Bool:
		return &schema{Type: "boolean"}
	case zero.CanInt(), zero.CanUint():
		return &schema{Type: "integer"}
	case zero.CanFloat():
		return &schema{Type: "number"}
	default:
		return &schema{}
	}
}

func schemaOfStruct(typ reflect.Type, enclosing []reflect.Type) *schema {
	object := &schema{Type: "object", Properties: map[string]*schema{}}
	for i := range typ.NumField() {
		field := typ.Field(i)
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" || !field.IsExported() && !field.Anonymous {
			continue
		}

		property := schemaOf(field.Type, enclosing...)
		if name == "" && field.Anonymous {
			maps.Copy(object.Properties, property.Properties)
			object.Required = append(object.Required, property.Required...)
			continue
		}
		if name == "" {
			name = strings.ToLower(field.Name[:1]) + field.Name[1:]
		}
		object.Properties[name] = property
		property.Description = field.Tag.Get("doc")

		fallback, hasDefault := field.Tag.Lookup("default")
		switch {
		case hasDefault && property.Type != "string" && json.Valid([]byte(fallback)):
			property.Default = json.RawMessage(fallback)
		case hasDefault:
			property.Default, _ = json.Marshal(fallback)
		case field.Type.Kind() != reflect.Pointer && !strings.Contains(options, "omit"):
			object.Required = append(object.Required, name)
		}
	}
	return object
}

// complete adds the defaults to a value, and finds a required field that it lacks.
func (s *schema) complete(value any, path string) error {
	if items, isList := value.([]any); isList && s.Items != nil {
		for at, item := range items {
			if err := s.Items.complete(item, fmt.Sprintf("%s%d.", path, at)); err != nil {
				return err
			}
		}
	}
	fields, isObject := value.(Object)
	if !isObject {
		return nil
	}

	for _, name := range s.Required {
		if fields[name] == nil {
			return fmt.Errorf("missing field `%s%s`", path, name)
		}
	}
	for name, property := range s.Properties {
		if fields[name] == nil && property.Default != nil {
			fields[name] = property.Default
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		property := s.Values
		if property == nil {
			property = s.Properties[name]
		}
		if property == nil {
			continue
		}
		if err := property.complete(fields[name], path+name+"."); err != nil {
			return err
		}
	}
	return nil
}

// parse reads JSON into a pointer. Nothing, or null, is an empty map, so that defaults apply.
func parse(what string, text []byte, into any) error {
	var value any = Object{}
	if len(text) > 0 && string(text) != "null" {
		if err := decode(text, &value); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
	}
	if err := schemaOf(reflect.TypeOf(into)).complete(value, ""); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}

	completed, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(completed, into)
	}
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.As(err, &mismatch):
		return fmt.Errorf("%s: %s: expected %s, found %s", what, mismatch.Field, mismatch.Type, mismatch.Value)
	case err != nil:
		return fmt.Errorf("%s: %w", what, err)
	default:
		return nil
	}
}
