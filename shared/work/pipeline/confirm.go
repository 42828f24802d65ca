package pipeline

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/laufwerk/laufwerk/shared/connector"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// confirm reads records again after their rows have been read, so that no run can have read them later.
// A record whose stamp stays while its mapped form differs in three readings has a volatile field, such as a signed URL.
func (l *Ledger) confirm(items []*Item) error {
	for reading := 2; len(items) > 0 && reading <= 3; reading++ {
		pages := map[*Batch]*page{}
		for _, it := range items {
			if b := it.Batch; b.Reread != nil && pages[b] == nil && l.halt() == nil {
				var err error
				if pages[b], err = l.reread(b); err != nil {
					return err
				}
			}
		}
		err := l.Dispatcher.Call(items, 1, fetchConcurrency, func(ctx context.Context, items []*Item) error {
			it, readAt := items[0], l.Clock.Now()
			raw, err := l.readAgain(ctx, it, pages[it.Batch])
			if err != nil {
				return err
			}
			if raw == nil || xxhash.Sum64(raw) == it.RawDigest {
				it.confirmed = true
				return l.findNewest(ctx, it, pages[it.Batch])
			}
			stamp, digest := it.Version.Stamp, it.Digest
			it.Raw, it.transformed, it.Result = raw, false, Result{}
			it.ReadAt(readAt, l.Entry)
			err = l.Transform.One(ctx, it, it.Version.Seq)
			differs := it.Version.Stamp == stamp && it.Digest != digest && it.Digest != 0
			it.confirmed, it.volatile = !differs || reading == 3, differs && reading == 3
			return err
		})
		if err != nil {
			return err
		}
		items = those(items, func(it *Item) bool { return !it.held && !it.confirmed && it.Status != record.Failed })
	}
	return nil
}

// findNewest leads from an item to a later version on its page. A chunk may have ended between the two.
func (l *Ledger) findNewest(ctx context.Context, it *Item, p *page) error {
	if p == nil || it.newest != nil || !p.digests[it.RawDigest] || it.Parent != "" {
		return nil
	}
	last := p.byKey[it.sourceKey()]
	if last == nil || xxhash.Sum64(last) == it.RawDigest {
		return nil
	}
	newest := &Item{Binding: it.Binding, Raw: last, Version: it.Version}
	if err := l.Transform.One(ctx, newest, it.Version.Seq); err != nil {
		return err
	}
	it.newest = newest
	return nil
}

// page is a page of a source that has been read again.
type page struct {
	digests map[uint64]bool
	byKey   map[string]json.RawMessage
}

// reread reads a page once more. An outage halts the run. After any other answer the first reading stands,
// since a cursor may be good for only one.
func (l *Ledger) reread(b *Batch) (*page, error) {
	records, err := b.Reread(l.Calls)
	if err != nil && l.Hard.Err() != nil {
		return nil, errors.Join(l.Hard.Err(), err)
	}
	e, judged := errors.AsType[*connector.Error](err)
	if judged && (e.Blame == connector.Down || e.Passing || e.Blame == connector.Broken && b.At.List.Cursor == "") {
		l.Progress.Halt = run.HaltFor(e)
	} else if !judged && err != nil && l.Calls.Err() == nil {
		return nil, err
	}
	p := &page{digests: map[uint64]bool{}, byKey: map[string]json.RawMessage{}}
	for _, raw := range records {
		p.digests[xxhash.Sum64(raw)], p.byKey[l.Transform.Identify(l.Calls, raw).ID.Key] = true, raw
	}
	return p, nil
}

// readAgain returns an item's record as it is now, or nil if it is not where it was. It goes the same way as before,
// since a list may show a record other than `one` does.
func (l *Ledger) readAgain(ctx context.Context, it *Item, p *page) (json.RawMessage, error) {
	switch {
	case p == nil:
		return l.get(ctx, it)
	case p.digests[it.RawDigest]:
		return it.Raw, nil
	}
	return p.byKey[it.sourceKey()], nil
}
