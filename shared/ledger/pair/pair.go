// Package pair stores what the two jobs of a two-way pair share: which records belong together, and what each held
// when they last agreed. Of a field it keeps only digests.
package pair

import (
	"context"
	"encoding/json"
	"time"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/store"
)

// Side is the records that one job of a pair reads.
type Side struct {
	store         *store.Store
	job, opposite string
	// systems stands for the two systems. If either changes, the pair starts afresh.
	systems string
}

// Of returns the side of a job that has an opposite. It makes no call.
func Of(s *store.Store, doc *config.Document, job *config.Job) Side {
	systems := []string{doc.System(job), doc.System(job.Opposite())}
	return Side{store: s, job: job.ID, opposite: job.Opposite().ID, systems: store.Digest(min(systems[0], systems[1]), max(systems[0], systems[1]))}
}

// Opposite returns the other side.
func (s Side) Opposite() Side {
	s.job, s.opposite = s.opposite, s.job
	return s
}

// Field has two digests of a field: of what the job's map gave for it, and of what the target held in it.
// They differ if the target normalises what it is sent. An empty value has the digest "".
type Field struct {
	Sent string `json:"s,omitempty"`
	Held string `json:"h,omitempty"`
}

// Base is the fields of a mapped record as they were when both sides last agreed on each.
type Base map[string]Field

// Half is what is known of one record of a side. The two halves of a link are always stored together.
type Half struct {
	store.Meta
	Partition string `json:"partition"`
	Key       string `json:"key"`
	// Twin is the key of its record on the other side, if it has one.
	Twin string `json:"twin,omitempty"`
	Base Base   `json:"base,omitempty"`
	// Intent is set from before a write to its twin until the twin has been read back.
	Intent *Intent `json:"intent,omitempty"`
	// Conflict stands for the values that its open failure shows, and Winner is the job that a person has picked for those.
	Conflict string `json:"conflict,omitempty"`
	Winner   string `json:"winner,omitempty"`
}

// Intent is what a write makes of the bases of a record and of its twin, if the target takes it as it is.
type Intent struct {
	Own     Base `json:"own,omitempty"`
	Twin    Base `json:"twin,omitempty"`
	Creates bool `json:"creates,omitempty"`
}

// Place implements store.Value.
func (h *Half) Place() store.Place {
	return store.Place{Key: platform.Key{PK: h.Partition, SK: "PAIR"}}
}

func (s Side) half(key string) *Half {
	return &Half{Partition: "PAIR#" + s.job + "#" + store.Digest(s.opposite, s.systems, key), Key: key}
}

// Load returns the half of a record, which is empty if nothing is known of it.
func (s Side) Load(ctx context.Context, key string) (*Half, error) {
	h := s.half(key)
	_, err := s.store.Load(ctx, h)
	return h, err
}

// LoadAll is Load for many records, by key.
func (s Side) LoadAll(ctx context.Context, keys []string) (map[string]*Half, error) {
	halves := make(map[string]*Half, len(keys))
	var places []platform.Key
	for _, key := range keys {
		if halves[key] == nil {
			halves[key] = s.half(key)
			places = append(places, halves[key].Place().Key)
		}
	}
	stored, err := store.LoadAll[Half](ctx, s.store, places)
	for _, h := range stored {
		halves[h.Key] = h
	}
	return halves, err
}

// Forget drops all that is known of a record and of its twin.
func (s Side) Forget(ctx context.Context, key string) error {
	return s.store.Update(ctx, func(c *store.Change) error {
		h, err := s.Load(ctx, key)
		c.Delete(h)
		c.Remove(s.Creation(key, nil).Place().Key)
		if h.Twin != "" {
			c.Remove(s.Opposite().half(h.Twin).Place().Key)
		}
		return err
	})
}

// Pick notes which job wins a record's conflict, provided that it is still that one, and returns the key of its twin.
func (s Side) Pick(ctx context.Context, key, conflict, winner string) (twin string, err error) {
	err = s.store.Update(ctx, func(c *store.Change) error {
		h, err := s.Load(ctx, key)
		switch {
		case err != nil:
			return err
		case h.Conflict == "":
			return fault.New(fault.Conflict, "the record %q of job %s has no conflict", key, s.job)
		case h.Conflict != conflict:
			return fault.New(fault.Conflict, "the record %q of job %s now has another conflict; look at its values and pick again", key, s.job)
		}
		h.Winner, twin = winner, h.Twin
		c.Put(h)
		return nil
	})
	return twin, err
}

// Creation is a record that has been sent to a target which gives out its own IDs, and whose ID is not known yet.
// Without it, the other job would take the new record for somebody else's, and copy it back.
type Creation struct {
	store.Meta
	Partition string `json:"partition"`
	Key       string `json:"key"`
	// Sought is enough of the record to find it by.
	Sought    json.RawMessage `json:"sought"`
	ExpiresAt time.Time       `json:"expiresAt"`
}

// Place implements store.Value.
func (c *Creation) Place() store.Place {
	return store.Place{Key: platform.Key{PK: c.Partition, SK: store.Digest(c.Key)}, Expires: c.ExpiresAt}
}

// Creation returns that of a record. It makes no call.
func (s Side) Creation(key string, sought json.RawMessage) *Creation {
	const kept = 30 * 24 * time.Hour
	partition := "CREATING#" + s.job + "#" + store.Digest(s.opposite, s.systems)
	return &Creation{Partition: partition, Key: key, Sought: sought, ExpiresAt: s.store.Now().Add(kept)}
}

// Creations returns all that are stored for the side's records.
func (s Side) Creations(ctx context.Context) (all []*Creation, err error) {
	for c, err := range store.All[Creation](ctx, s.store, store.Range{Partitions: []string{s.Creation("", nil).Partition}, Limit: 100}) {
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}
