package pipeline

import "github.com/laufwerk/laufwerk/shared/platform"

// ahead is work that may have been begun on another goroutine before its result is needed.
type ahead[T any] struct {
	result T
	done   chan error
}

// begin starts the work. A panic in it becomes its error.
func (a *ahead[T]) begin(work func() (T, error)) {
	done := make(chan error, 1)
	a.done = done
	go func() {
		done <- platform.Guard(func() (err error) { a.result, err = work(); return err })
	}()
}

// take waits for the work that has been begun. If there is none, it does the given work.
func (a *ahead[T]) take(work func() (T, error)) (T, error) {
	if a.done == nil {
		return work()
	}
	err := <-a.done
	result := a.result
	*a = ahead[T]{}
	return result, err
}

// drop waits for the work that has been begun, if any.
func (a *ahead[T]) drop() {
	if a.done != nil {
		<-a.done //nolint:errcheck // nobody needs the result
	}
}
