package source

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/work/pipeline"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// input is the records that came with the run.
type input struct{ *pipeline.Pipeline }

func (s input) Batch(ctx context.Context, at run.Position) (*pipeline.Batch, error) {
	e := s.Entry
	arrival := sync.OnceValues(func() (record.Version, error) { return s.Arrival(ctx) })
	place := "." + strconv.Itoa(at.Part) + "." + strconv.Itoa(at.Page) + "."
	return inputBatch(ctx, s.Slice, at, func(i int, row *pages.Row, it *pipeline.Item) (err error) {
		if it.Raw, it.Version = row.Data, row.Version; it.Version == (record.Version{}) {
			it.Version, err = arrival()
			it.Version.Seq = int64(at.Part)<<40 | int64(at.Page)<<16 | int64(i)
		}
		it.Scope += place + strconv.Itoa(i) // an input may well have the same record twice
		if e.Flow != "" {
			it.FlowRecord = row.FlowRecord
		}
		if len(it.Raw) == 0 {
			it.ID = record.ID{Key: row.Key, Address: it.Address}
			it.Refuse("the job before this one kept no output, because this one did not take input then")
		}
		return err
	})
}

// keys is the record for each key that the run's predecessor has delivered.
type keys struct{ *pipeline.Pipeline }

func (s keys) Batch(ctx context.Context, at run.Position) (*pipeline.Batch, error) {
	return inputBatch(ctx, s.Slice, at, func(_ int, row *pages.Row, it *pipeline.Item) error {
		it.Form = queue.KeyOnly
		it.Want(row.Key)
		return nil
	})
}

// stranded is the records that a flow has read and not brought through its steps.
type stranded struct{ *pipeline.Pipeline }

func (s stranded) Batch(ctx context.Context, at run.Position) (*pipeline.Batch, error) {
	return inputBatch(ctx, s.Slice, at, func(_ int, row *pages.Row, it *pipeline.Item) error {
		it.ID, it.Raw, it.Version = record.ID{Key: row.Key, Address: row.Address}, row.Data, row.Version
		if it.Version == (record.Version{}) {
			// Format 1 has no version, and no ledger that would know of a newer one.
			it.Version, it.FlowRecord = queue.VersionOf(s.Entry.Root()), row.FlowRecord
		}
		if s.Job.Source.Key == nil {
			it.Form = queue.Keyless
		}
		it.Strand()
		return nil
	})
}

func inputBatch(ctx context.Context, s *run.Slice, at run.Position, fill func(int, *pages.Row, *pipeline.Item) error) (*pipeline.Batch, error) {
	rows, next, last, err := inputPage(ctx, s, at)
	return &pipeline.Batch{
		At: at, Next: next, Last: last, From: at.Skip, Size: len(rows), Concurrent: true,
		Fill: func(_ context.Context, i int, it *pipeline.Item) error {
			it.Submission, it.Lineage = cmp.Or(rows[i].Submission, s.Entry.Params.Submission), rows[i].Lineage
			if rows[i].Erased {
				skipErased(it)
				return nil
			}
			return fill(i, &rows[i], it)
		},
	}, err
}

// skipErased makes an item stand for a record that was erased while it waited.
func skipErased(it *pipeline.Item) {
	it.ID = record.ID{Key: "(erased)"}
	it.Ignore("erased")
}

// inputPage returns the rows on a page of the run's input that were delivered to it, and the position after them.
// Those that have been erased since keep their places.
func inputPage(ctx context.Context, s *run.Slice, at run.Position) (rows []pages.Row, next run.Position, last bool, err error) {
	parts := s.Entry.Input
	if at.Part < len(parts) && at.Page < parts[at.Part].Len() {
		if rows, err = s.Queue.Pages.Page(ctx, parts[at.Part], at.Page); err != nil {
			return nil, at, false, err
		}
	}
	rows = slices.DeleteFunc(rows, func(row pages.Row) bool { return !row.Delivered() && !row.HandedOn })
	if next = (run.Position{Part: at.Part, Page: at.Page + 1}); at.Part >= len(parts) || next.Page >= parts[at.Part].Len() {
		next = run.Position{Part: at.Part + 1}
	}
	return rows, next, next.Part >= len(parts), nil
}
