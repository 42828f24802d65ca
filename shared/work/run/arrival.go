package run

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/record"
)

// A record that states no version is as new as the run that first had it. That may be a run of another job,
// since a release without a ledger handed records on, and kept their failures, without their versions.

// arrivals holds those versions, by the first run of the chain that has the records.
type arrivals struct {
	mu     sync.Mutex
	byRoot map[string]record.Version
}

// Arrival returns the version of those rows of the run's input that state none.
func (s *Slice) Arrival(ctx context.Context) (record.Version, error) {
	return s.arrivalWith(ctx, cmp.Or(s.Entry.Within.Root, s.Entry.Root()))
}

// Date gives a version to an open failure that states none.
func (s *Slice) Date(ctx context.Context, f *queue.Failure) (err error) {
	if f != nil && f.Version == (record.Version{}) {
		root, _, _ := strings.Cut(f.Root, "/")
		f.Version, err = s.arrivalWith(ctx, root)
	}
	return err
}

func (s *Slice) arrivalWith(ctx context.Context, root string) (record.Version, error) {
	s.arrivals.mu.Lock()
	version, known := s.arrivals.byRoot[root]
	s.arrivals.mu.Unlock()
	if known {
		return version, nil
	}
	switch first, err := s.firstToHave(ctx, root); {
	case fault.Is(err, fault.NotFound): // it has expired
		version = queue.VersionOf(root)
	case err != nil:
		return version, err
	case first.Type == queue.Scheduled: // its ID is from when it was planned
		version = record.Version{At: first.StartedAt.UnixMicro(), Entry: first.ID}
	default:
		version = queue.VersionOf(first.ID)
	}
	s.arrivals.mu.Lock()
	defer s.arrivals.mu.Unlock()
	if s.arrivals.byRoot == nil {
		s.arrivals.byRoot = map[string]record.Version{}
	}
	s.arrivals.byRoot[root] = version
	return version, nil
}

// firstToHave returns the run root, or the one that first had the records which were handed on to it.
func (s *Slice) firstToHave(ctx context.Context, root string) (first *queue.Entry, err error) {
	if first = s.Entry; root != first.ID {
		first, err = s.Queue.Get(ctx, root)
	}
	if err != nil || first.Origin == "" || !takesInput(s.Document.Job(first.Job)) {
		return first, err
	}
	// Any other job reads anew in a retry, so what it hands on is as new as that.
	origin, err := s.Queue.Get(ctx, first.Origin)
	if err != nil || origin.Job == first.Job || origin.Kind != config.Flow && !takesInput(s.Document.Job(origin.Job)) {
		return first, err
	}
	return s.firstToHave(ctx, origin.Root())
}

func takesInput(job *config.Job) bool {
	return job != nil && job.Source != nil && job.Source.Input != nil
}
