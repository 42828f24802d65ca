package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/access"
	"github.com/laufwerk/laufwerk/shared/audit"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/ledger"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/store"
)

// Failures is the operations on a job's open failures.
type Failures scope

// Failure is a record that failed, and that no run has delivered since.
type Failure struct {
	Key        string          `json:"key" doc:"With its address, if it has one. A viewer gets a mask in place of that."`
	Error      string          `json:"error"`
	Attempts   int             `json:"attempts"`
	Parked     bool            `json:"parked"`
	Entry      string          `json:"entry" doc:"The run in which it last failed."`
	FailedAt   time.Time       `json:"failedAt"`
	Conflict   []string        `json:"conflict,omitempty" doc:"If it is a two-way pair's conflict: the two jobs, of which one is to win."`
	ConflictID string          `json:"conflictId,omitempty" doc:"It stands for the values that the conflict's error shows. A viewer gets none."`
	Data       json.RawMessage `json:"data,omitempty" doc:"The record as the source gave it. Lists leave it out."`
}

func (o Failures) withoutData(ctx context.Context, f *queue.Failure) (*Failure, error) {
	key, err := scope(o).names().Show(ctx, f.ID())
	if err != nil {
		return nil, err
	}
	conflict, err := o.contestants(ctx, f)
	failure := &Failure{
		Key: key, Error: access.FailureError(o.client, f), Attempts: f.Attempts, Parked: f.Parked, Entry: f.Entry, FailedAt: f.FailedAt,
		Conflict: conflict,
	}
	if conflict != nil && access.CheckFailure(o.client, f) == nil {
		failure.ConflictID = f.Conflict
	}
	return failure, err
}

func (o Failures) withData(ctx context.Context, f *queue.Failure) (*Failure, error) {
	failure, err := o.withoutData(ctx, f)
	if err == nil {
		failure.Data, err = o.app.Queue.Failures.Data(ctx, f)
	}
	return failure, err
}

// List returns a job's open failures in the order of their keys, and a cursor if there may be more.
func (o Failures) List(ctx context.Context, job, cursor string, limit int) ([]*Failure, string, error) {
	return sealed(ctx, scope(o), cursor, func(position string) ([]*Failure, string, error) {
		return o.page(ctx, job, position, limit)
	})
}

// After returns the first of a job's open failures whose keys sort after a text.
func (o Failures) After(ctx context.Context, job, text string, limit int) ([]*Failure, error) {
	failures, _, err := o.page(ctx, job, text, limit)
	return failures, err
}

func (o Failures) page(ctx context.Context, job, position string, limit int) ([]*Failure, string, error) {
	stored, next, err := o.app.Queue.Failures.List(ctx, job, position, limit)
	failures := make([]*Failure, len(stored))
	for i := 0; i < len(stored) && err == nil; i++ {
		failures[i], err = o.withoutData(ctx, stored[i])
	}
	return failures, next, err
}

// Search returns the first of the open failures that somebody may mean who has typed a key in any case,
// and how many more there are. They have their data if the client may read that.
func (o Failures) Search(ctx context.Context, job, typed string, limit int) (_ []*Failure, more int, err error) {
	found, err := o.app.Queue.Failures.Like(ctx, job, typed)
	if id := record.Split(typed); id.Address != "" && err == nil {
		var addressed []*queue.Failure
		addressed, err = o.app.Queue.Failures.Like(ctx, job, id.Key)
		for i := 0; i < len(addressed) && err == nil; i++ {
			var meant bool
			if meant, err = scope(o).names().Means(ctx, addressed[i].ID().Key+id.Address, addressed[i].ID()); meant {
				found = append(found, addressed[i])
			}
		}
	}
	failures := make([]*Failure, min(len(found), limit))
	for i := 0; i < len(failures) && err == nil; i++ {
		if access.CheckFailure(o.client, found[i]) == nil {
			failures[i], err = o.withData(ctx, found[i])
		} else {
			failures[i], err = o.withoutData(ctx, found[i])
		}
	}
	return failures, len(found) - len(failures), err
}

// Get returns an open failure with its data. It is a fault.Forbidden if the client may not read that.
func (o Failures) Get(ctx context.Context, job, key string) (*Failure, error) {
	f, err := o.get(ctx, job, key)
	if err != nil {
		return nil, err
	}
	if err := access.CheckFailure(o.client, f); err != nil {
		return nil, err
	}
	return o.withData(ctx, f)
}

func (o Failures) get(ctx context.Context, job, key string) (*queue.Failure, error) {
	found, err := o.find(ctx, job, []string{key})
	if err == nil && found[key] == nil {
		err = o.orNoJob(ctx, job, fault.New(fault.NotFound, "job %s has no open failure %q", job, key))
	}
	return found[key], err
}

func checkKeys(keys ...string) error {
	if slices.ContainsFunc(keys, func(key string) bool { return !record.Fits(key) }) {
		return fault.New(fault.Invalid, "a key has 1 to %d bytes", record.MaxKeyBytes)
	}
	return nil
}

// find returns open failures by their keys, which may be masked.
func (o Failures) find(ctx context.Context, job string, keys []string) (map[string]*queue.Failure, error) {
	if err := checkKeys(keys...); err != nil {
		return nil, err
	}
	found, err := o.app.Queue.Failures.Of(ctx, job, keys)
	for _, key := range keys {
		if found[key] == nil && access.IsMasked(key) && err == nil {
			found[key], err = o.unmask(ctx, job, key)
		}
	}
	return found, err
}

func (o Failures) unmask(ctx context.Context, job, masked string) (*queue.Failure, error) {
	candidates, err := o.app.Queue.Failures.Under(ctx, job, record.Split(masked).Key)
	for _, f := range candidates {
		if meant, err := scope(o).names().Means(ctx, masked, f.ID()); meant || err != nil {
			return f, err
		}
	}
	return nil, err
}

// orNoJob returns err, unless something was not found because its job is not in the document.
func (o Failures) orNoJob(ctx context.Context, job string, err error) error {
	if !fault.Is(err, fault.NotFound) {
		return err
	}
	_, _, jobErr := Jobs(o).Find(ctx, job)
	return cmp.Or(jobErr, err)
}

// Dismiss closes an open failure without delivering its record.
func (o Failures) Dismiss(ctx context.Context, job, key string) error {
	f, err := o.get(ctx, job, key)
	if err != nil {
		return err
	}
	if err := o.noteDismissal(ctx, f); err != nil {
		return err
	}
	return scope(o).audited(ctx, o.app.Queue.Failures.Dismiss(ctx, job, f.Key), audit.Dismissed, audit.Object{Job: job, Keys: []string{key}})
}

// noteDismissal tells the ledger of a failure that is about to be dismissed, so that no list brings it back unchanged.
func (o Failures) noteDismissal(ctx context.Context, f *queue.Failure) error {
	doc, err := o.app.Documents.Current(ctx)
	if err != nil {
		return err
	}
	job := doc.Job(f.Job)
	if job == nil || f.Digest == 0 && f.Op == record.Write || job.Source.Key == nil && strings.HasPrefix(f.Key, f.Root+"-") {
		return nil
	}
	l := o.app.Ledgers.Open(f.Job, doc.System(job))
	defer l.Close()
	return l.Update(ctx, f.ID(), func(row *ledger.Row) error {
		if row.State == "" {
			row.Version = f.RecordVersion()
		}
		// A run may have set out to write a newer version, which it has yet to list.
		if row.State == "" || row.State == ledger.Failed && row.Version.Compare(f.RecordVersion()) <= 0 {
			row.State, row.Source, row.Entry, row.At = ledger.Dismissed, f.Digest, f.Entry, o.app.Store.Now()
		}
		return nil
	})
}

// Retry starts one retry, due now, for all of a job's open failures, parked or not.
func (o Failures) Retry(ctx context.Context, job string) (queue.Summary, error) {
	return only(scope(o).start(ctx, request{verb: "retry", subject: job}, single(func(ctx context.Context) (queue.Summary, error) {
		e, err := scope(o).entry(o.app.Queue.RetryFailures(scope(o).asking(ctx), job))
		return e, scope(o).audited(ctx, err, audit.Retried, audit.Object{Job: job})
	})))
}

// Rerun starts a single transfer for each key. A key that is no open failure is read from the source.
// If the source cannot be asked for one record, such a key is refused, and nothing is started.
func (o Failures) Rerun(ctx context.Context, job string, keys []string) ([]queue.Summary, error) {
	keys = slices.Compact(slices.Sorted(slices.Values(keys)))
	return scope(o).start(ctx, request{"rerun-failures", job, keys}, func(ctx context.Context) ([]queue.Summary, error) {
		return o.rerunAll(ctx, job, keys)
	})
}

func (o Failures) rerunAll(ctx context.Context, job string, keys []string) ([]queue.Summary, error) {
	_, definition, err := Jobs(o).Find(ctx, job)
	if err != nil {
		return nil, err
	}
	if len(keys) > queue.MaxRerun {
		return nil, fault.New(fault.Invalid, "at most %d records can be re-run at once; retry the job's failures instead", queue.MaxRerun)
	}
	failures, err := o.find(ctx, job, keys)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if failures[key] == nil && !CanGet(definition) {
			return nil, fault.New(fault.Invalid, "job %s has no open failure %q, and its source has no `one` to read it with", job, key)
		}
	}
	started := make([]queue.Summary, len(keys))
	err = store.Each(len(keys), func(i int) (err error) {
		started[i], err = o.rerun(ctx, job, keys[i], failures[keys[i]])
		return err
	})
	return started, scope(o).audited(ctx, err, audit.Reran, audit.Object{Job: job, Keys: keys})
}

// rerun starts a single transfer. Its origin is the run in which the record failed, unless that has expired.
func (o Failures) rerun(ctx context.Context, job, key string, f *queue.Failure) (queue.Summary, error) {
	if f != nil {
		key = f.Key
		started, err := scope(o).entries(o.app.Queue.Rerun(scope(o).asking(ctx), f.Entry, []string{key}))
		if err == nil {
			return started[0], nil
		}
		if !fault.Is(err, fault.NotFound) {
			return queue.Summary{}, err
		}
	}
	return Jobs(o).Start(ctx, job, Run{Key: &key})
}
