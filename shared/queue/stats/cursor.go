package stats

import (
	"context"
	"slices"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/store"
)

// cursor is the last entry that the stored days include. Every fold rewrites it, so that readers notice.
type cursor struct {
	store.Meta
	Entry string `json:"entry"`
	// Format1 is how far the cursor had come in the partitions of format 1, if it has gone back from there.
	Format1 string `json:"format1,omitempty"`
	// RestUntil is when the entries after it are next looked at.
	RestUntil time.Time `json:"restUntil,omitzero"`
}

func (*cursor) Place() store.Place { return store.Place{Key: platform.Key{PK: "STATS", SK: "CURSOR"}} }

// in returns the last entry of a partition that the stored days include.
func (c *cursor) in(partition string) string {
	if c.Format1 > c.Entry && !slices.Contains(queue.AddedEntryPartitions(), partition) {
		return c.Format1
	}
	return c.Entry
}

// cursor loads it. During an upgrade, a sweeper of format 1 may have moved it past runs in partitions that it does not know.
// It then goes back to the first of those.
func (s *Service) cursor(ctx context.Context) (*cursor, error) {
	c := &cursor{}
	if _, err := s.store.Load(ctx, c); err != nil || c.Format() != 1 || c.Entry == "" {
		return c, err
	}
	passed, _, err := s.store.Items(ctx, store.Range{Partitions: queue.AddedEntryPartitions(), Before: c.Entry, Limit: 1})
	if len(passed) > 0 {
		made, _ := store.IDTime(passed[0].SK)
		c.Format1, c.Entry = c.Entry, store.FirstID(made)
	}
	return c, err
}

// LastFolded returns the ID of the newest entry that the statistics no longer need, or "" if they need all.
func (s *Service) LastFolded(ctx context.Context) (string, error) {
	at, err := s.cursor(ctx)
	return at.Entry, err
}
