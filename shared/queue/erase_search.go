package queue

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/expr"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/store"
)

const (
	// searchBatch is how many failures, entries or pages one step of an erasure reads.
	searchBatch = 200
	// fewPages is how many pages an entry may have to be searched along with others.
	fewPages = 8
)

// searchJobs takes a step through the open failures of the erasure's jobs, and then through their entries, newest first.
func (x Eraser) searchJobs(ctx context.Context, r *erasure) (done bool, err error) {
	if r.FailuresDone < len(r.Jobs) {
		if r.Cursor, err = x.searchFailures(ctx, r.Marks, r.Jobs[r.FailuresDone], r.Cursor); r.Cursor == "" {
			r.FailuresDone++
		}
		return false, err
	}
	entries, next, err := x.queue.History.List(ctx, Filter{Job: r.Jobs[r.HistoriesDone]}, r.Cursor, searchBatch)
	if err != nil {
		return false, err
	}
	if i := slices.IndexFunc(entries, func(e *Entry) bool { return e.madeAt().Before(r.Since) }); i >= 0 {
		entries, next = entries[:i], ""
	}
	followers, found := make([][]string, len(entries)), make([]bool, len(entries))
	if err := store.Each(len(entries), func(i int) (err error) {
		followers[i], found[i], err = x.searchListed(ctx, r, entries[i])
		return err
	}); err != nil {
		return false, err
	}
	r.Found = r.Found || slices.Contains(found, true)
	r.Later = slices.Compact(slices.Sorted(slices.Values(append(slices.Concat(followers...), r.Later...))))
	if r.Cursor = next; next == "" {
		r.addJobs(r.Later...)
		r.HistoriesDone, r.Later = r.HistoriesDone+1, nil
	}
	return r.HistoriesDone == len(r.Jobs), nil
}

// searchFailures erases among a batch of a job's open failures, and returns a cursor if there may be more.
func (x Eraser) searchFailures(ctx context.Context, m marks, job, cursor string) (string, error) {
	failures, next, err := x.queue.Failures.List(ctx, job, cursor, searchBatch)
	for _, f := range failures {
		came := time.UnixMicro(f.RecordVersion().At).Truncate(time.Millisecond)
		if err == nil && (m.has(record.MarkOf(job, f.ID()), came) || m.traces(f.Lineage, came)) {
			err = x.eraseFailure(ctx, f)
		}
	}
	return next, err
}

// eraseFailureOf erases a record's open failure, if it has one that passes a test.
func (x Eraser) eraseFailureOf(ctx context.Context, job string, id record.ID, test func(*Failure) bool) error {
	for {
		f, err := x.queue.Failures.find(ctx, job, id.String())
		if f == nil || err != nil || !test(f) {
			return err
		}
		if err := x.eraseFailure(ctx, f); !errors.Is(err, platform.ErrConflict) {
			return err
		}
	}
}

// searchListed searches an entry of a job's history, or leaves that to an erasure of its own.
// It returns the jobs to which the entry may have handed on an erased record, and whether it has had one.
func (x Eraser) searchListed(ctx context.Context, r *erasure, e *Entry) (followers []string, found bool, err error) {
	if e.Type == Triggered && e.Origin == "" && r.Marks.askedBefore(e.madeAt()) == len(r.Marks) {
		return nil, false, nil // it has only what was sent later
	}
	p, job, err := x.purgeOf(ctx, r.Job, r.Marks, e)
	if err != nil {
		return nil, false, err
	}
	stored := 0
	for _, list := range e.lists() {
		stored += len(list.Blobs())
	}
	if stored > fewPages || e.Status == Running || e.quietAt().After(x.store.Now()) {
		return job.Followers(), false, x.watch(ctx, r, job, e.ID)
	}
	if err := p.eraseTails(ctx); err != nil {
		return nil, false, err
	}
	if stored > 0 || p.found.Load() || e.Status.Ended() && !listsAllItHad(e, job) {
		if _, err := p.eraseBlobs(ctx, "", math.MaxInt); err != nil {
			return nil, false, err
		}
	}
	if found = p.found.Load(); !found && p.entry.Status == e.Status {
		return nil, false, nil
	}
	if !e.Status.Ended() {
		err = x.watch(ctx, r, job, e.ID) // it may have started meanwhile
	}
	return job.Followers(), found, err
}

// listsAllItHad reports whether an ended run has a result for each record that any of its workers has had.
// One that reads a list or open failures may meet other records after a crash.
func listsAllItHad(e *Entry, job *config.Job) bool {
	if e.Status != Succeeded || job == nil {
		return false
	}
	plan := PlanOf(e, job, &JobState{})
	return plan.Source != FromList && plan.Replay == ReplayNone
}

// watch gives an entry of the job an erasure of its own, unless it has that.
func (x Eraser) watch(ctx context.Context, r *erasure, job *config.Job, entry string) error {
	own := &erasure{ID: r.piece(entry), Job: r.Job, Marks: r.Marks, Jobs: slices.Clone(r.Jobs), Entry: entry, Began: r.Began}
	own.addJobs(job.Followers()...)
	var c store.Change
	c.Put(own)
	return ignoreConflict(x.store.Commit(ctx, &c))
}

// searchEntry takes a step through one entry. It makes a pass at once, and another when the entry has come to rest.
func (x Eraser) searchEntry(ctx context.Context, r *erasure) (done bool, err error) {
	e, err := x.queue.find(ctx, r.Entry)
	if e == nil || err != nil {
		return true, err
	}
	if r.Cursor == "" {
		r.Final = e.Status == Open && r.Again || e.Status.Ended()
	}
	if r.Final || !r.Again {
		p, _, err := x.purgeOf(ctx, r.Job, r.Marks, e)
		if err != nil {
			return false, err
		}
		if err = p.eraseTails(ctx); err == nil {
			r.Cursor, err = p.eraseBlobs(ctx, r.Cursor, searchBatch)
		}
		if r.Found = r.Found || p.found.Load(); r.Cursor != "" || err != nil {
			return false, err
		}
	}
	if r.Again, r.LookAt = true, x.store.Now().Add(indexLag); !r.Final || !e.quietAt().After(x.store.Now()) {
		return r.Final, nil
	}
	var c store.Change
	c.Put(&erasure{ID: r.piece(e.ID + "-quiet"), Job: r.Job, Marks: r.Marks, Jobs: r.Jobs, Entry: e.ID, Began: e.quietAt(), LookAt: e.quietAt()})
	return true, ignoreConflict(x.store.Commit(ctx, &c))
}

// quietAt returns when no worker can store a page of an ended entry any more. One that has lost its lease may, until its invocation ends.
func (e *Entry) quietAt() time.Time {
	const longestInvocation = 15 * time.Minute
	if e.StartedAt.IsZero() || e.FinishedAt.Sub(e.StartedAt) < leaseLife/2 {
		return time.Time{}
	}
	return e.FinishedAt.Add(longestInvocation)
}

// causedAt returns when the entry was made or, if that was after an erasure was asked for, the run that has led to it.
func (x Eraser) causedAt(ctx context.Context, m marks, e *Entry) (time.Time, error) {
	// A transfer that a user has asked for reads the record anew.
	for m.askedBefore(e.madeAt()) > 0 && e.Origin != "" && (e.Type != Single || len(e.Input) > 0) {
		origin, err := x.queue.find(ctx, e.Origin)
		if origin == nil || err != nil {
			return e.madeAt(), err
		}
		e = origin
	}
	return e.madeAt(), nil
}

// purgeOf returns the purge of some of a job's records from an entry, which may be of a job that has got them from there.
// It also returns the entry's job as it was then.
func (x Eraser) purgeOf(ctx context.Context, of string, m marks, e *Entry) (*purge, *config.Job, error) {
	doc, err := x.queue.documents.Version(ctx, e.ConfigVersion)
	if err != nil {
		return nil, nil, err
	}
	caused, err := x.causedAt(ctx, m, e)
	if err != nil {
		return nil, nil, err
	}
	job, made, address := doc.Job(e.Job), e.madeAt(), ""
	if job != nil {
		address = job.Address(e.Variables)
	}
	came := func(row *pages.Row) time.Time {
		if row.Version.At == 0 {
			return caused
		}
		return time.UnixMicro(min(row.Version.At, made.UnixMicro())).Truncate(time.Millisecond)
	}
	traced := func(row *pages.Row) (bool, error) { return m.traces(row.Lineage, came(row)), nil }
	named := func(id record.ID, row *pages.Row) bool { return e.Job == of && m.has(record.MarkOf(of, id), came(row)) }

	p := &purge{Eraser: x, entry: e, steps: traced}
	p.own = func(row *pages.Row) (bool, error) {
		id := record.ID{Key: row.Key, Address: cmp.Or(row.Address, address)} // results of format 1 have no address
		switch {
		case !named(id, row) && !m.traces(row.Lineage, came(row)):
			return false, nil
		case row.Status != record.Failed:
			return true, nil
		}
		// The row leads to its failure, which a run that is under way may have yet to store.
		return e.Status.Ended(), x.eraseFailed(ctx, e, id)
	}
	p.input = func(row *pages.Row) (bool, error) {
		if m.traces(row.Lineage, came(row)) || e.Job != of || job == nil {
			return traced(row)
		}
		id, err := inputID(ctx, doc, job, e, row)
		return named(id, row), err
	}
	return p, job, nil
}

// eraseFailed erases the failure of a record in a run, if it is still open, and the data that was stored for it.
func (x Eraser) eraseFailed(ctx context.Context, e *Entry, id record.ID) error {
	if err := x.eraseFailureOf(ctx, e.Job, id, func(f *Failure) bool { return f.Entry == e.ID }); err != nil {
		return err
	}
	for names, err := range x.store.BlobNames(ctx, failureBlobs(e, ""), "") {
		if err == nil {
			err = store.Each(len(names), func(i int) error {
				data, err := x.store.Blob(ctx, names[i])
				if err == nil && strings.HasSuffix(names[i], store.Digest(id.String(), string(data))) {
					return x.store.Blobs.Delete(ctx, names[i])
				} else if errors.Is(err, platform.ErrNotFound) {
					return nil
				}
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// inputID returns the ID that a run gives a row of its input, or a zero ID if that takes more than the job's key.
func inputID(ctx context.Context, doc *config.Document, job *config.Job, e *Entry, row *pages.Row) (record.ID, error) {
	address := job.Address(e.Variables)
	switch source := PlanOf(e, job, &JobState{}).Source; {
	case source == FromBackups && row.Address != "":
		return row.ID(), nil
	case source == FromBackups || source == FromKeys:
		return record.ID{Key: row.Key, Address: address}, nil
	case source == FromParents || job.Source == nil || job.Source.Key == nil:
		return record.ID{}, nil
	}
	value, err := expr.Decode(row.Data)
	if err == nil {
		value, err = job.Source.Key.One(ctx, value, doc.Env(job.Vars(e.Variables), e.FirstPlannedAt()))
	}
	if key, ok := expr.Text(value); ok && err == nil {
		return record.ID{Key: key, Address: address}, nil
	}
	return record.ID{}, ctx.Err()
}
