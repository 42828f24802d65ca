package queue

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/store"
)

// Erasing a record takes a search through the history of its job, and of the jobs that it may have been handed on to.
// That is the sweeper's work. An erasure is stored with how far it has come, and one search serves many records.
//
// Runs go on copying the record while the search is under way. So the search is repeated through the entries that have been
// made since, until none of those has had the record. An entry that is running is watched until it ends.

const (
	erasurePartition = "ERASURE"
	maxMarks         = 500
	// indexLag is how long an index usually takes to show an entry, and longestLag how long it may, by any clock.
	indexLag   = 2 * time.Second
	longestLag = 45 * time.Second
	// erasingTime is how long one sweep goes on erasing.
	erasingTime = 25 * time.Second
)

// marks are the records to erase, each with the time at which that was asked for. What is sent later stays.
type marks map[record.Mark]time.Time

// has reports whether a record is to be erased that came at the given time.
func (m marks) has(mark record.Mark, came time.Time) bool {
	at, asked := m[mark]
	return asked && !came.After(at)
}

// askedBefore counts the records whose erasure was asked for before a time.
func (m marks) askedBefore(t time.Time) (n int) {
	for _, at := range m {
		if at.Before(t) {
			n++
		}
	}
	return n
}

// traces is has for any of the records that one was made of.
func (m marks) traces(lineage record.Lineage, came time.Time) bool {
	for mark := range lineage.Marks() {
		if m.has(mark, came) {
			return true
		}
	}
	return false
}

// erasure is one piece of the work. It searches jobs, or else one entry that is large or was under way.
type erasure struct {
	store.Meta
	ID string `json:"id"`
	// Job is the one whose records the marks stand for.
	Job   string `json:"job"`
	Marks marks  `json:"marks"`
	// Jobs are those to search. It has got through the open failures of FailuresDone, and the history of HistoriesDone.
	Jobs          []string `json:"jobs,omitempty"`
	FailuresDone  int      `json:"failuresDone,omitempty"`
	HistoriesDone int      `json:"historiesDone,omitempty"`
	// Since is set if the entries that were made before it have been searched. Began is when this piece was set out.
	Since time.Time `json:"since,omitzero"`
	Began time.Time `json:"began,omitzero"`
	// Found says that an entry has had one of the records, or that one may have which no index shows yet.
	Found bool `json:"found,omitempty"`
	// Later are the jobs that the present history has led to.
	Later []string `json:"later,omitempty"`
	// Entry is the one to search. Again is set after the first pass over it, and Final during the last.
	Entry string `json:"entry,omitempty"`
	Again bool   `json:"again,omitempty"`
	Final bool   `json:"final,omitempty"`
	// Cursor is the last failure, entry or blob that is done.
	Cursor string    `json:"cursor,omitempty"`
	LookAt time.Time `json:"lookAt,omitzero"`
}

// Place implements store.Value.
func (r *erasure) Place() store.Place {
	return store.Place{Key: platform.Key{PK: erasurePartition, SK: r.ID}}
}

// gathering returns the ID of the erasure that gathers a job's records until the next search begins.
func gathering(job string) string { return "NEXT#" + job }

func (r *erasure) addJobs(ids ...string) {
	for _, id := range ids {
		if !slices.Contains(r.Jobs, id) {
			r.Jobs = append(r.Jobs, id)
		}
	}
}

// EraseRecord has a record's data removed from the inputs, results, outputs, backups and open failures of its job,
// and of the jobs that have got it from there. It removes the open failures at once, so that no more runs take them up.
// The entries stay, with their statuses and counts.
func (x Eraser) EraseRecord(ctx context.Context, job string, id record.ID) error {
	doc, err := x.queue.documents.Current(ctx)
	if err != nil {
		return err
	}
	asked := &erasure{Job: job, Marks: marks{record.MarkOf(job, id): x.store.Now()}, Jobs: []string{job}}
	for i := 0; i < len(asked.Jobs); i++ { //nolint:intrange // the list grows
		asked.addJobs(doc.Job(asked.Jobs[i]).Followers()...)
	}
	err = x.store.Update(ctx, func(c *store.Change) error {
		next := &erasure{ID: gathering(job), Job: job, Marks: marks{}}
		if _, err := x.store.Load(ctx, next); err != nil {
			return err
		}
		if len(next.Marks) >= maxMarks {
			x.beginSearch(c, next)
		}
		maps.Copy(next.Marks, asked.Marks)
		next.addJobs(asked.Jobs...)
		c.Put(next)
		return nil
	})
	if err != nil {
		return err
	}
	return store.Each(len(asked.Jobs), func(i int) error {
		if i == 0 {
			return x.eraseFailureOf(ctx, job, id, func(*Failure) bool { return true })
		}
		_, err := x.searchFailures(ctx, asked.Marks, asked.Jobs[i], "")
		return ignoreConflict(err)
	})
}

func ignoreConflict(err error) error {
	if errors.Is(err, platform.ErrConflict) {
		return nil
	}
	return err
}

// beginSearch adds to the change a search for the gathered records whose entries the indexes are sure to show.
func (x Eraser) beginSearch(c *store.Change, next *erasure) {
	now := x.store.Now()
	search := &erasure{ID: store.NewID(now), Job: next.Job, Marks: marks{}, Jobs: slices.Clone(next.Jobs), Began: now, Found: true}
	for mark, at := range next.Marks {
		if now.Sub(at) >= indexLag {
			if search.Marks[mark] = at; at.Before(search.Began) {
				search.Began = at
			}
			delete(next.Marks, mark)
		}
	}
	switch {
	case len(search.Marks) == 0:
		return
	case len(next.Marks) == 0:
		c.Delete(next)
	default:
		c.Put(next)
	}
	c.Put(search)
}

// Sweep goes on with the erasures of records. It is called every minute.
func (x Eraser) Sweep(ctx context.Context) error {
	until := x.store.Now().Add(erasingTime)
	for busy := true; busy; {
		var due []*erasure
		for r, err := range store.All[erasure](ctx, x.store, store.Range{Partitions: []string{erasurePartition}, Limit: 50}) {
			if err != nil {
				return err
			}
			if !r.LookAt.After(x.store.Now()) {
				if due = append(due, r); len(due) == searchBatch {
					break
				}
			}
		}
		// They take a step each in turn, until they are done or have to wait.
		for busy = false; len(due) > 0; due = due[1:] {
			if x.store.Now().After(until) {
				return nil
			}
			stepped, err := x.step(ctx, due[0])
			next := &erasure{ID: due[0].ID}
			if busy = busy || stepped; stepped && err == nil {
				stepped, err = x.store.Load(ctx, next)
			}
			if err != nil {
				return err
			}
			if stepped && !next.LookAt.After(x.store.Now()) {
				due = append(due, next)
			}
		}
	}
	return nil
}

// step takes an erasure a little further, and stores that. One that meets an error waits, and holds up no other.
func (x Eraser) step(ctx context.Context, r *erasure) (stepped bool, err error) {
	var c store.Change
	var done bool
	next := *r
	switch {
	case r.ID == gathering(r.Job):
		x.beginSearch(&c, r)
		return c.Len() > 0, ignoreConflict(x.store.Commit(ctx, &c))
	case r.Entry != "":
		done, err = x.searchEntry(ctx, &next)
	default:
		done, err = x.searchJobs(ctx, &next)
	}
	if done && err == nil {
		err = x.conclude(ctx, &c, &next)
	}
	switch {
	case errors.Is(err, platform.ErrConflict):
		return true, nil
	case err != nil:
		slog.ErrorContext(ctx, "erasing failed; it will be tried again", "job", r.Job, "error", err)
		r.LookAt = x.store.Now().Add(store.Grace)
		c.Put(r)
	case !done:
		c.Put(&next)
	}
	return true, ignoreConflict(x.store.Commit(ctx, &c))
}

// piece returns the ID of another piece of the same search.
func (r *erasure) piece(name string) string {
	search, _, _ := strings.Cut(r.ID, "#")
	return search + "#" + name
}

// conclude ends a piece that is done, and has the search repeated if new entries may have got the records.
func (x Eraser) conclude(ctx context.Context, c *store.Change, r *erasure) error {
	if !r.Found {
		c.Delete(r)
		return nil
	}
	planned := &erasure{Meta: r.Meta, ID: r.piece("again")}
	if planned.ID != r.ID {
		c.Delete(r)
		planned.Meta = store.Meta{}
		if _, err := x.store.Load(ctx, planned); err != nil {
			return err
		}
	}
	again := &erasure{Meta: planned.Meta, ID: planned.ID, Job: r.Job, Marks: r.Marks, Jobs: planned.Jobs, Since: r.Began.Add(-longestLag)}
	if again.addJobs(r.Jobs...); !planned.Since.IsZero() && planned.Since.Before(again.Since) {
		again.Since = planned.Since
	}
	// What a watched entry has caused is searched at once, and again when the indexes are sure to show it.
	if again.Began, again.Found = x.store.Now(), r.Entry != ""; !again.Found {
		again.Began = again.Began.Add(longestLag)
		again.LookAt = again.Began
	}
	c.Put(again)
	return nil
}
