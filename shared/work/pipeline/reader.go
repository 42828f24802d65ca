package pipeline

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// Source gives a run its records.
type Source interface {
	// Batch returns the records at a position. A *connector.Error halts the run.
	Batch(ctx context.Context, at run.Position) (*Batch, error)
}

// Batch is what a source gives at once. Items are made one by one, as a batch may be much larger than a chunk.
type Batch struct {
	At, Next run.Position
	Last     bool
	// The items from From up to Size are still to be done. Fill gives each what the source knows of it.
	From, Size int
	Fill       func(ctx context.Context, i int, it *Item) error
	// Concurrent says that Fill may be called for several items at once, and while the next batch is read.
	Concurrent bool

	// Keep and Reread are set for a page of another system, which may differ with each reading.
	// Keep stores it for the next slice, and returns the name of its blob. Reread returns its records as they are now.
	Keep   func() (string, error)
	Reread func(ctx context.Context) ([]json.RawMessage, error)
	// Horizon is as in a connector.Page.
	Horizon time.Time
}

// chunk is the items of about one checkpoint.
type chunk struct {
	items []*Item
	// end is the position after the items, and last says that the source ends there.
	end  run.Position
	last bool
	// err is what kept the source from going on after the items.
	err error
}

// reader cuts a source into chunks. While one is worked on, it reads and transforms the next.
type reader struct {
	*Pipeline
	source Source
	size   int

	at      run.Position
	taken   int64
	current *Batch
	index   int
	sum     uint64

	nextChunk ahead[*chunk]
	nextBatch ahead[*Batch]

	ctx    context.Context
	cancel context.CancelFunc
}

func (p *Pipeline) newReader(source Source) *reader {
	rd := &reader{Pipeline: p, source: source, size: pages.MaxRows, at: p.Progress.At, taken: p.Progress.Taken}
	if target := p.Binding.Target; target != nil {
		// A chunk is a page, or as many records as keep all of the target's calls busy.
		batch, concurrency := target.Batching()
		rd.size = min(max(batch*concurrency, pages.MaxRows/batch*batch, batch), 8*pages.MaxRows)
	}
	rd.ctx, rd.cancel = context.WithCancel(p.Hard)
	return rd
}

func (rd *reader) next() *chunk {
	gather := func() (*chunk, error) { return rd.gather(), nil }
	c, err := rd.nextChunk.take(gather)
	if err != nil {
		return &chunk{err: err}
	}
	if !c.last && c.err == nil {
		rd.nextChunk.begin(gather)
	}
	return c
}

// batch returns the batch at the reader's position. If that is large, the source is asked for the next at once.
func (rd *reader) batch() (*Batch, error) {
	b, err := rd.nextBatch.take(func() (*Batch, error) { return rd.source.Batch(rd.ctx, rd.at) })
	if err == nil && !b.Last && rd.cores(b, b.Size-b.From) > 0 {
		rd.nextBatch.begin(func() (*Batch, error) { return rd.source.Batch(rd.ctx, b.Next) })
	}
	return b, err
}

func (rd *reader) close() {
	rd.cancel()
	rd.nextChunk.drop()
	rd.nextBatch.drop()
}

func (rd *reader) gather() *chunk {
	c := &chunk{end: rd.at}
	defer func() { markRepeats(c.items) }()
	until := rd.Clock.Now().Add(rd.Stride)
	late := func() bool { return rd.Over() != nil || rd.Clock.Now().After(until) }
	for bytes, begun := 0, false; len(c.items) < rd.size && bytes < pages.MaxBytes; begun = true {
		if begun && late() {
			break
		}
		if rd.current == nil {
			if rd.current, c.err = rd.batch(); c.err != nil {
				break
			}
			rd.index, rd.sum = rd.current.From, rd.current.At.Sum
		}
		b := rd.current
		var items []Item
		items, c.err = rd.take(min(b.Size-rd.index, rd.size-len(c.items)), pages.MaxBytes-bytes, late)
		for i := range items {
			c.items, bytes = append(c.items, &items[i]), bytes+items[i].size()
		}
		if c.err != nil {
			return c
		}
		if rd.index < b.Size {
			rd.at = c.items[len(c.items)-1].positionAfter()
		} else {
			rd.at, rd.current, c.last = b.Next, nil, b.Last
		}
		if c.end = rd.at; c.last {
			break
		}
	}
	return c
}

// markRepeats leads from each item to the last one with the same key, if that is another.
func markRepeats(items []*Item) {
	if len(items) < 2 {
		return
	}
	last := make(map[string]*Item, len(items))
	for _, it := range slices.Backward(items) {
		if it.newest = last[it.ID.Key]; it.newest == nil {
			last[it.ID.Key] = it
		}
	}
}

// positionAfter returns where to go on once the item and all before it are done.
func (it *Item) positionAfter() run.Position {
	at := it.Batch.At
	at.Skip, at.Last, at.Sum = it.index+1, it.fingerprint, it.sum
	return at
}

// Fingerprint stands for a record's key and change time: for that version, whatever else in it varies.
func (it *Item) Fingerprint() uint64 {
	if it.ID.Key == "" || it.Form != queue.Whole {
		return xxhash.Sum64(it.Raw)
	}
	return xxhash.Sum64String(it.ID.Key) + uint64(it.Version.Stamp.Value)
}
