package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	fastjson "github.com/go-json-experiment/json/v1"

	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/platform"
)

// Format is the version of the layout of items and blobs that this release writes.
const Format = 2

// Store is the platform, with typed access to its table.
type Store struct {
	platform.Platform
	// IDs makes the IDs of entries, which order the records that come with them.
	IDs IDs
}

// New returns a store on the given ports.
func New(p platform.Platform) *Store { return &Store{Platform: p} }

// Now returns the time at the precision that is stored.
func (s *Store) Now() time.Time { return s.Clock.Now().Truncate(time.Millisecond) }

// Value is a pointer to a struct that embeds Meta. Its JSON is the item's body.
type Value interface {
	// Place derives the item's keys and expiry from the value.
	Place() Place
	meta() *Meta
}

// Place is where a value lives in the table, and for how long.
type Place struct {
	platform.Key
	Due, Group, Parent platform.Key
	Expires            time.Time
}

// Meta remembers which revision of which item a value reflects.
type Meta struct {
	partition, revision string
	format              int
}

// Format returns the one that the value is stored in, or 0 if it is new.
func (m *Meta) Format() int { return m.format }

// Partition returns the one that the value is stored in, or "" if it is new.
func (m *Meta) Partition() string { return m.partition }

func metaOf(item *platform.Item) Meta {
	if item.Revision == "" {
		return Meta{}
	}
	return Meta{item.PK, item.Revision, item.Format}
}

func (m *Meta) meta() *Meta { return m }

// Pointer is satisfied by *T where that is a Value.
type Pointer[T any] interface {
	*T
	Value
}

// Load fills v, which holds only what its key is made of, from the table.
// It reports false if the item is missing or has expired; v can then be put as a new one.
func (s *Store) Load(ctx context.Context, v Value) (bool, error) {
	items, err := s.Table.Get(ctx, v.Place().Key)
	return s.fill(v, items, err)
}

// Glance is Load with an eventually consistent read, which costs half as much.
// As v may be outdated, use it only where a conditional write follows.
func (s *Store) Glance(ctx context.Context, v Value) (bool, error) {
	items, err := s.Table.Glance(ctx, v.Place().Key)
	return s.fill(v, items, err)
}

func (s *Store) fill(v Value, items []platform.Item, err error) (bool, error) {
	if err != nil {
		return false, fmt.Errorf("read %s: %w", v.Place().PK, err)
	}
	if len(items) == 0 {
		return false, nil
	}
	if s.expired(&items[0]) {
		*v.meta() = metaOf(&items[0])
		return false, nil
	}
	return true, Decode(&items[0], v)
}

// LoadAll returns the values under those keys that have one, in the order of keys.
func LoadAll[T any, P Pointer[T]](ctx context.Context, s *Store, keys []platform.Key) ([]P, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	items, err := s.Table.Get(ctx, keys...)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", keys[0].PK, err)
	}
	return decodeLive[T, P](s, items)
}

func decodeLive[T any, P Pointer[T]](s *Store, items []platform.Item) ([]P, error) {
	values := make([]P, 0, len(items))
	for i := range items {
		if s.expired(&items[i]) {
			continue
		}
		v := P(new(T))
		if err := Decode(&items[i], v); err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

func (s *Store) expired(item *platform.Item) bool {
	return !item.Expires.IsZero() && !item.Expires.After(s.Clock.Now())
}

// Decode fills v from an item, expired or not.
func Decode(item *platform.Item, v Value) error {
	if item.Format > Format {
		return fault.New(fault.Unavailable,
			"the data has format %d and this release reads up to %d: upgrade Laufwerk", item.Format, Format)
	}
	if err := fastjson.Unmarshal(item.Body, v); err != nil {
		return fmt.Errorf("decode %s %s: %w", item.PK, item.SK, err)
	}
	*v.meta() = metaOf(item)
	return nil
}

func encode(v Value) (platform.Item, error) {
	body, err := json.Marshal(v)
	p := v.Place()
	return platform.Item{
		Key: p.Key, Due: p.Due, Group: p.Group, Parent: p.Parent, Expires: p.Expires,
		Revision: Token(), Format: Format, Body: body,
	}, err
}
