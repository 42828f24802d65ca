package notify

import (
	"context"
	"errors"
	"slices"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/store"
)

// searchedFailures is how many of a job's open failures a sweep looks through for conflicts.
const searchedFailures = 100

// countConflicts notes, for each watched job of a two-way pair, how many of its open failures are conflicts.
func (n *Notifier) countConflicts(ctx context.Context, doc *config.Document) (err error) {
	for _, job := range doc.Jobs {
		if job.Opposite() == nil || !doc.Watched(job.ID) {
			continue
		}
		err = errors.Join(err, n.store.Update(ctx, func(c *store.Change) error {
			failures, _, err := n.queue.Failures.List(ctx, job.ID, "", searchedFailures)
			if err != nil {
				return err
			}
			conflicts := slices.DeleteFunc(failures, func(f *queue.Failure) bool { return f.Conflict == "" })
			return Waiting(ctx, n.store, c, doc, job.ID, config.ConflictsWaiting, len(conflicts))
		}))
	}
	return err
}
