package konsort

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

// An HTTPRequest is a request to an HTTP API.
type HTTPRequest struct {
	// Method is GET by default.
	Method  string
	URL     string
	Headers map[string]string
	Body    []byte
	// JSON, unless it is nil, is sent as the body.
	JSON any
}

// An HTTPResponse is an HTTP API's answer.
type HTTPResponse struct {
	Status int
	// Headers have names in lower case.
	Headers map[string]string
	Body    []byte
}

// Err is nil for a 2xx status. The error is transient for 408, 429 and 5xx, and heeds Retry-After.
func (r HTTPResponse) Err() error {
	if r.Status >= 200 && r.Status < 300 {
		return nil
	}
	err := fmt.Errorf("the API answered %d", r.Status)
	if r.Status != 408 && r.Status != 429 && r.Status < 500 {
		return err
	}
	// What is no number gives zero, which is no delay.
	seconds, _ := strconv.ParseUint(r.Headers["retry-after"], 10, 32)
	return RetryAfter(err, time.Duration(seconds)*time.Second)
}

// Decode reads the JSON body of a successful answer. For any other it gives Err.
func (r HTTPResponse) Decode(into any) error {
	if err := r.Err(); err != nil {
		return err
	}
	if err := json.Unmarshal(r.Body, into); err != nil {
		return Transient(fmt.Errorf("the API's answer: %w", err))
	}
	return nil
}
