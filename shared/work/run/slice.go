// Package run holds what the parts of a run share within one invocation: its time, its progress and its journal.
//
// A run works in slices, each within one invocation, and leaves a checkpoint after every chunk of records.
// Whatever happened after the last checkpoint may happen again.
package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/connector"
	"github.com/laufwerk/laufwerk/shared/expr"
	"github.com/laufwerk/laufwerk/shared/ledger"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/store"
)

// Connectors makes the two ends of a job, and its lookups. No call reaches out to anything.
type Connectors interface {
	// Source returns nil for a job whose records come with the run.
	Source(doc *config.Document, job *config.Job, env *expr.Env) connector.Source
	// Target returns nil for a job without one.
	Target(doc *config.Document, job *config.Job, env *expr.Env) connector.Target
	Lookup(doc *config.Document, l *config.Lookup, env *expr.Env) connector.Lookup
}

// Services are what all runs of a process work with.
type Services struct {
	Store      *store.Store
	Documents  *config.Documents
	Queue      *queue.Queue
	Ledgers    *ledger.Ledgers
	Connectors Connectors

	// budgets holds a *memoryBudget for each job that has needed one, and under "" that of the process.
	budgets sync.Map
}

// Slice is one invocation's work on an entry.
type Slice struct {
	*queue.Run
	*Services
	Time

	// Binding is the job as the run's own variables make it.
	Binding  *Binding
	Progress Progress
	Journal  Journal
	// Began says that this is the run's first slice, and Continues that it goes on from where its origin stopped.
	Began, Continues bool
	// Waited is set if time has gone by in waiting for other runs, which is no fault of this one.
	Waited bool
	// Watermark is where the run leaves the job's, once it has read the source to its end.
	Watermark *queue.Watermark

	mu      sync.Mutex
	ledgers map[string]*ledger.Ledger
	// compacting is closed when the last merging of the job's ledger is over.
	compacting chan struct{}
	arrivals   arrivals
}

// NewSlice starts a slice of a claimed run. A length of zero leaves its end to the context's deadline. The caller closes it.
func NewSlice(ctx context.Context, services *Services, claimed *queue.Run, length time.Duration) (*Slice, error) {
	s := &Slice{Run: claimed, Services: services}
	e := s.Entry
	if len(e.Progress) > 0 {
		if err := json.Unmarshal(e.Progress, &s.Progress); err != nil {
			return nil, fmt.Errorf("decode the progress of %s: %w", e.ID, err)
		}
	}
	s.Journal = Journal{slice: s, State: claimed.Resumed(), Counts: e.Counts, Spared: e.Spared}
	if s.Progress.Entry != e.ID {
		s.begin()
	}
	s.Binding = s.Bind(e.Variables, e.FirstPlannedAt())
	s.start(ctx, s.Store.Clock, length, claimed)
	return s, nil
}

// Close ends the slice's timers, and frees what it holds.
func (s *Slice) Close() {
	_ = s.Journal.Wait() // its error has been seen, or no longer matters
	if s.compacting != nil {
		<-s.compacting
	}
	s.stop()
	for _, l := range s.ledgers {
		_ = l.Close() // a temporary file that stays does no harm
	}
}

// Ledger returns the ledger of a job, for its target's present system.
func (s *Slice) Ledger(job *config.Job) *ledger.Ledger {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ledgers == nil {
		s.ledgers = map[string]*ledger.Ledger{}
	}
	if s.ledgers[job.ID] == nil {
		s.ledgers[job.ID] = s.Ledgers.Open(job.ID, s.Document.System(job))
	}
	return s.ledgers[job.ID]
}

// CompactLedger has the job's ledger merged beside the run, if it has grown enough and that is not under way.
func (s *Slice) CompactLedger() {
	if s.compacting != nil {
		select {
		case <-s.compacting:
		default:
			return
		}
	}
	done, l := make(chan struct{}), s.Ledger(s.Job)
	s.compacting = done
	go func() {
		defer close(done)
		if err := platform.Guard(func() error { return l.Compact(s.Soft) }); err != nil && s.Soft.Err() == nil {
			slog.WarnContext(s.Storage, "merging the ledger is left to a later run", "job", s.Job.ID, "error", err)
		}
	}()
}

// quickTries are the pauses before a call that met an outage is tried again within the run.
var quickTries = []time.Duration{100 * time.Millisecond, 500 * time.Millisecond}

// longestRetryAfter is the longest pause that a system may ask for and the run waits out.
const longestRetryAfter = 30 * time.Second

// Persist makes a call to another system, with a few quick tries through an outage. A call that was slow to fail gets none.
func (s *Slice) Persist(ctx context.Context, call func() error) error {
	for try := 0; ; try++ {
		if err := s.Keep(s.Storage); err != nil {
			return err
		}
		began := s.Clock.Now()
		err := call()
		if err == nil {
			return nil // it has taken effect, even if time has run out since
		}
		if ctx.Err() != nil {
			return errors.Join(ctx.Err(), err)
		}
		e, ok := errors.AsType[*connector.Error](err)
		now := s.Clock.Now()
		if !ok || e.Blame == connector.Refused || try == len(quickTries) || e.RetryAfter > longestRetryAfter ||
			e.Unclear && now.Sub(began) > longestStride {
			return err
		}
		if err := s.Clock.SleepUntil(ctx, now.Add(max(quickTries[try], e.RetryAfter))); err != nil {
			return err
		}
	}
}
