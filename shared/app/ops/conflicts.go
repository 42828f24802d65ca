package ops

import (
	"cmp"
	"context"

	"github.com/laufwerk/laufwerk/shared/audit"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/ledger/pair"
	"github.com/laufwerk/laufwerk/shared/queue"
)

// Pick is a person's decision on a two-way pair's conflict.
type Pick struct {
	// Key is that of the open failure, and Winner the job whose values are to stay.
	Key, Winner string
	// ConflictID is that of the failure as the person has seen it. Left out, it is the one that is listed now.
	ConflictID string
}

// Resolve decides a conflict of a job. It starts a single transfer of the record on each side, and returns the winner's first.
func (o Failures) Resolve(ctx context.Context, id string, pick Pick) ([]queue.Summary, error) {
	return scope(o).start(ctx, request{"resolve", id, []string{pick.Key, pick.Winner, pick.ConflictID}}, func(ctx context.Context) ([]queue.Summary, error) {
		return o.resolve(ctx, id, pick)
	})
}

func (o Failures) resolve(ctx context.Context, id string, pick Pick) ([]queue.Summary, error) {
	key, winner := pick.Key, pick.Winner
	doc, job, err := Jobs(o).Find(ctx, id)
	if err != nil {
		return nil, err
	}
	opposite := job.Opposite()
	if opposite == nil {
		return nil, fault.New(fault.Conflict, "job %s is in no two-way pair, so it has no conflicts", id)
	}
	if winner != id && winner != opposite.ID {
		return nil, fault.New(fault.Invalid, "the winner must be %s or %s", id, opposite.ID)
	}
	f, err := o.get(ctx, id, key)
	if err != nil {
		return nil, err
	}
	twin, err := pair.Of(o.app.Store, doc, job).Pick(ctx, f.ID().Key, cmp.Or(pick.ConflictID, f.Conflict), winner)
	if err := scope(o).audited(ctx, err, audit.Resolved, audit.Object{Job: id, Keys: []string{key}, Detail: winner + " wins"}); err != nil {
		return nil, err
	}
	keys, order := map[string]string{id: key, opposite.ID: twin}, []string{id, opposite.ID}
	if winner != id {
		order = []string{opposite.ID, id}
	}
	started := make([]queue.Summary, len(order))
	for i, job := range order {
		if started[i], err = Jobs(o).Start(ctx, job, Run{Key: new(keys[job])}); err != nil {
			return nil, err
		}
	}
	return started, nil
}

// contestants returns the two jobs of a pair if the failure is their conflict.
func (o Failures) contestants(ctx context.Context, f *queue.Failure) ([]string, error) {
	if f.Conflict == "" {
		return nil, nil
	}
	doc, err := o.app.Documents.Current(ctx)
	if err != nil {
		return nil, err
	}
	job := doc.Job(f.Job)
	if job == nil || job.Opposite() == nil {
		return nil, nil
	}
	return []string{job.ID, job.Opposite().ID}, nil
}

// unpair drops a record's twin and the digests of both, if its job is one of a pair.
func (r *register) unpair(ctx context.Context, key string) error {
	if r.job.Opposite() == nil {
		return nil
	}
	return r.side.Forget(ctx, key)
}
