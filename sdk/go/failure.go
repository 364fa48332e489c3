package konsort

import "time"

// A TransientError may pass by itself, so the host retries. After any other error it waits for a change or a resync.
// An error's message is shown in the CR's status.
type TransientError struct {
	Err error
	// RetryAfter, unless it is zero, is how long the host waits first.
	RetryAfter time.Duration
}

func (e *TransientError) Error() string { return e.Err.Error() }
func (e *TransientError) Unwrap() error { return e.Err }

// Transient marks an error as worth retrying.
func Transient(err error) error {
	return &TransientError{Err: err}
}

// RetryAfter marks an error as worth retrying, but no sooner than after delay.
func RetryAfter(err error, delay time.Duration) error {
	return &TransientError{Err: err, RetryAfter: delay}
}
