package simulation_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
)

var indexes = []platform.Index{platform.ByDue, platform.ByGroup, platform.ByParent}

// table is DynamoDB with indexes that lag and a TTL that is up to two days late.
type table struct {
	partitions map[partition]map[string]platform.Item
	// backlog holds the changes that the indexes have yet to show, in order.
	backlog []indexChange
	// throttled says until when a partition takes no writes, and inTransaction until when a transaction has an item.
	throttled     map[string]time.Time
	inTransaction map[platform.Key]time.Time
}

type partition struct {
	index platform.Index
	pk    string
}

type indexChange struct {
	at       time.Time
	old, new platform.Item
}

func (t *table) get(key platform.Key) (platform.Item, bool) {
	item, found := t.partitions[partition{pk: key.PK}][key.SK]
	return item, found
}

func (t *table) file(index platform.Index, old, item platform.Item) {
	key := old.KeyIn(index)
	delete(t.partitions[partition{index, key.PK}], key.SK)
	if key = item.KeyIn(index); key.PK == "" {
		return
	}
	if index != platform.Primary {
		item.Body = nil
	}
	if t.partitions[partition{index, key.PK}] == nil {
		t.partitions[partition{index, key.PK}] = map[string]platform.Item{}
	}
	t.partitions[partition{index, key.PK}][key.SK] = item
}

func (t *table) replace(old, item platform.Item, lag time.Duration) {
	t.file(platform.Primary, old, item)
	t.backlog = append(t.backlog, indexChange{time.Now().Add(lag), old, item})
}

func (t *table) catchUp() {
	for ; len(t.backlog) > 0 && !t.backlog[0].at.After(time.Now()); t.backlog = t.backlog[1:] {
		for _, index := range indexes {
			t.file(index, t.backlog[0].old, t.backlog[0].new)
		}
	}
}

func (t *table) query(q platform.Query) (items []platform.Item) {
	t.catchUp()
	all := t.partitions[partition{q.Index, q.PK}]
	if q.Glance {
		all = maps.Clone(all)
		for _, c := range slices.Backward(t.backlog) {
			if c.new.PK == q.PK {
				delete(all, c.new.SK)
			}
			if c.old.PK == q.PK {
				all[c.old.SK] = c.old
			}
		}
	}
	for sk, item := range all {
		if sk > q.After && (q.Before == "" || sk < q.Before) {
			items = append(items, item)
		}
	}
	slices.SortFunc(items, func(a, b platform.Item) int { return strings.Compare(a.KeyIn(q.Index).SK, b.KeyIn(q.Index).SK) })
	if q.Descending {
		slices.Reverse(items)
	}
	return items[:min(len(items), q.Limit)]
}

// under returns the items of the partitions that begin with prefix.
func (t *table) under(prefix string) (items []platform.Item) {
	for p, all := range t.partitions {
		if p.index == platform.Primary && strings.HasPrefix(p.pk, prefix) {
			items = slices.AppendSeq(items, maps.Values(all))
		}
	}
	return items
}

// reap deletes some of the expired items, and all that expired two days ago.
func (w *world) reap() {
	for _, item := range w.table.under("") {
		if !item.Expires.IsZero() && time.Since(item.Expires) > between(w.luck(item.PK, item.SK), 0, 48*time.Hour) {
			w.table.replace(item, platform.Item{}, 0)
		}
	}
}

type tablePort struct{ *process }

func (p tablePort) Get(_ context.Context, keys ...platform.Key) (items []platform.Item, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	first := slices.MinFunc(keys, func(a, b platform.Key) int { return strings.Compare(a.PK+a.SK, b.PK+b.SK) })
	err = p.call("table", first.PK+first.SK, func() error {
		for _, key := range keys {
			if item, found := p.world.table.get(key); found {
				items = append(items, item)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

// Glance lags like the indexes.
func (p tablePort) Glance(_ context.Context, key platform.Key) (items []platform.Item, err error) {
	err = p.call("table", key.PK+key.SK, func() error {
		t := p.world.table
		t.catchUp()
		item, _ := t.get(key)
		if i := slices.IndexFunc(t.backlog, func(c indexChange) bool { return c.new.Key == key || c.old.Key == key }); i >= 0 {
			item = t.backlog[i].old
		}
		if item.Key == key {
			items = append(items, item)
		}
		return nil
	})
	return items, err
}

func (p tablePort) Query(_ context.Context, q platform.Query) (items []platform.Item, err error) {
	if err := q.Validate(); err != nil {
		p.world.locked(func() { p.world.violated("invalid query: %v", err) })
	}
	if err = p.call("table", q.PK, func() error { items = p.world.table.query(q); return nil }); err != nil {
		return nil, err
	}
	return items, nil
}

func (p tablePort) Count(ctx context.Context, q platform.Query) (int, error) {
	items, err := p.Query(ctx, q)
	return len(items), err
}

var errTurnedAway = errors.New("the partition is throttled, or a transaction has the item")

// turnsAway reports whether a write meets a throttled partition or another transaction, even one that only checks.
func (w *world) turnsAway(writes []platform.Write) (away bool) {
	t, now := w.table, time.Now()
	for _, write := range writes {
		if luck := w.luck("throttle", write.Item.PK); luck.Float64() < w.rates.throttle {
			t.throttled[write.Item.PK] = now.Add(between(luck, 0, 10*time.Second))
		}
		away = away || now.Before(t.throttled[write.Item.PK]) || now.Before(t.inTransaction[write.Item.Key])
	}
	for _, write := range writes {
		if !away && len(writes) > 1 {
			t.inTransaction[write.Item.Key] = now.Add(10 * time.Millisecond)
		}
	}
	return away
}

// Write repeats what is turned away, as the adapter does.
func (p tablePort) Write(_ context.Context, writes ...platform.Write) (err error) {
	const attempts = 6
	for attempt := range attempts {
		if err = p.write(writes); !errors.Is(err, errTurnedAway) {
			break
		}
		time.Sleep(between(p.world.luck(p.name, "pause"), 0, 40*time.Millisecond<<attempt))
	}
	return err
}

func (p tablePort) write(writes []platform.Write) error {
	w := p.world
	// Two transactions that begin at one instant must differ in their luck, or the scheduler would say which is first.
	keys := make([]string, len(writes))
	for i, write := range writes {
		keys[i] = write.Item.PK + write.Item.SK
	}
	slices.Sort(keys)
	return p.call("table", strings.Join(keys, " "), func() error {
		if err := platform.ValidateWrites(writes); err != nil {
			w.violated("invalid write: %v", err)
			return err
		}
		if w.turnsAway(writes) {
			return errTurnedAway
		}
		for _, write := range writes {
			old, _ := w.table.get(write.Item.Key)
			unfenced := w.noFencing && p.leases[write.Item.SK] > 0
			if write.If != platform.Always && write.If != old.Revision && !unfenced {
				return platform.ErrConflict
			}
		}
		var lag time.Duration
		if luck := w.luck("lag", p.name); luck.Float64() < w.rates.lag {
			lag = between(luck, 0, 30*time.Second)
		}
		if p.beforeWrite != nil {
			p.beforeWrite()
		}
		for _, write := range writes {
			switch old, _ := w.table.get(write.Item.Key); write.Op {
			case platform.Put:
				if w.forgets != nil && w.forgets(write.Item) {
					continue
				}
				w.table.replace(old, write.Item, lag)
				w.witness.see(p.process, write.Item)
			case platform.Delete:
				w.table.replace(old, platform.Item{}, lag)
				if strings.HasPrefix(old.PK, "FAILURE#") {
					w.note("%s closes %s %s", p.name, old.PK, old.SK)
				}
			case platform.Check:
			}
		}
		w.witness.checkExclusion()
		return nil
	})
}

type blobPort struct{ *process }

func (p blobPort) Put(_ context.Context, name string, content io.ReadSeeker) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return p.call("blobs", "put", func() error { p.world.blobs[name] = data; return nil })
}

func (p blobPort) Open(_ context.Context, name string) (content io.ReadCloser, err error) {
	err = p.call("blobs", "open", func() error {
		data, found := p.world.blobs[name]
		if content = io.NopCloser(bytes.NewReader(data)); !found {
			return platform.ErrNotFound
		}
		return nil
	})
	return content, err
}

func (p blobPort) ReadAt(_ context.Context, name string, part []byte, offset int64) error {
	return p.call("blobs", "open", func() error {
		data, found := p.world.blobs[name]
		if !found {
			return platform.ErrNotFound
		}
		_, err := bytes.NewReader(data).ReadAt(part, offset)
		return err
	})
}

func (p blobPort) List(_ context.Context, prefix, after string, limit int) (names []string, err error) {
	err = p.call("blobs", prefix, func() error {
		names = slices.DeleteFunc(slices.Collect(maps.Keys(p.world.blobs)), func(name string) bool {
			return !strings.HasPrefix(name, prefix) || name <= after
		})
		slices.Sort(names)
		return nil
	})
	return names[:min(len(names), limit)], err
}

func (p blobPort) Delete(_ context.Context, names ...string) error {
	return p.call("blobs", "delete", func() error {
		for _, name := range names {
			delete(p.world.blobs, name)
		}
		return nil
	})
}

func (blobPort) URL(context.Context, string, string, string) (string, error) { return "", nil }
