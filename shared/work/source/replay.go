package source

import (
	"context"
	"maps"
	"slices"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/store"
	"github.com/laufwerk/laufwerk/shared/work/pipeline"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// OpenFailures returns the source of the open failures that a run tries again, in the order of their keys.
func OpenFailures(p *pipeline.Pipeline) pipeline.Source {
	return &openFailures{dependants{Pipeline: p}}
}

type openFailures struct{ dependants }

func (s *openFailures) Batch(ctx context.Context, at run.Position) (*pipeline.Batch, error) {
	root := ""
	if s.Plan.Replay < queue.ReplayAll {
		root = s.Entry.FailureRoot()
	}
	failures, next, err := store.List[queue.Failure](ctx, s.Store, queue.FailureRange(s.Job.ID, root, 200).From(at.After))
	if err != nil {
		return nil, err
	}
	failures = slices.DeleteFunc(failures, func(f *queue.Failure) bool { return !s.picks(f) })
	i := slices.IndexFunc(failures, func(f *queue.Failure) bool { return f.Form == queue.ParentOnly })
	if i == 0 && s.Job.Source.CanListByParent() {
		f := failures[0]
		if at.Of != f.Key {
			at = run.Position{After: at.After, Of: f.Key} // the place was in the list of a parent that is done
		}
		return s.of(ctx, s.Bind(f.Variables, f.PlannedAt), f, at, run.Position{After: f.Key}, false)
	} else if i > 0 {
		failures, next = failures[:i], failures[i-1].Key
	}
	// What is done drops out of the list or names this run, so there is nothing to skip.
	return &pipeline.Batch{
		At: run.Position{After: at.After}, Next: run.Position{After: next}, Last: next == "", Size: len(failures),
		Fill: func(ctx context.Context, i int, it *pipeline.Item) error {
			return revive(ctx, s.Pipeline, failures[i], it)
		},
	}, nil
}

// picks reports whether the run tries an open failure again.
func (s *openFailures) picks(f *queue.Failure) bool {
	own := f.Root == s.Entry.FailureRoot()
	switch replay := s.Plan.Replay; {
	case f.Entry == s.Entry.ID:
		return false
	case replay == queue.ReplayAllParked || own && (replay == queue.ReplayOwnParked || f.Stranded):
		return true
	case replay == queue.ReplayAll:
		return !f.Parked || unlisted(s.Slice, f)
	default:
		// A failure that was parked for a waiting caller has a retry only if the caller did not wait long enough.
		return own && f.Attempts < pipeline.MaxAttempts && s.Job.OnError != config.OnErrorIgnore
	}
}

// unlisted reports whether the run has read its job's whole list without meeting a failure that only the list knows of.
// The record has then been deleted, or mended so that it has a key.
func unlisted(s *run.Slice, f *queue.Failure) bool {
	e := s.Entry
	return f.ListedBy != "" && f.ListedBy != e.ID && s.Progress.Reads && s.Progress.Complete && !s.Continues &&
		s.Plan.Source == queue.FromList && pipeline.ListsAll(s.Job) && maps.Equal(s.Job.Vars(f.Variables), s.Job.Vars(e.Variables))
}

// revive makes an item of an open failure. Where the source can be asked, the record is read afresh.
func revive(ctx context.Context, p *pipeline.Pipeline, f *queue.Failure, it *pipeline.Item) (err error) {
	if err := p.Date(ctx, f); err != nil {
		return err
	}
	if it.Raw, err = p.TakeUp(ctx, f); err != nil {
		return err
	}
	it.Binding, it.Replays, it.Open, it.Submission, it.FlowRecord = p.Bind(f.Variables, f.PlannedAt).WithFile(f.File), f, f, f.Submission, f.FlowRecord
	it.ID, it.Form, it.RawDigest, it.Version, it.Scope, it.Unclear = f.ID(), f.Form, f.Digest, f.Version, f.Scope, f.Unclear
	it.Parent = f.Parent
	it.Lineage = f.Lineage
	refetches := p.Plan.Refetches && f.Form != queue.Keyless
	switch {
	case unlisted(p.Slice, f) || f.Op == record.Remove && p.Job.Deletions == nil || f.Parent != "" && p.Job.Split == nil:
		it.Drop()
	case f.Op == record.Remove && refetches:
		it.Op = f.Op
		it.RemoveIfAbsent()
	case f.Op == record.Remove && it.Raw == nil:
		it.Remove()
	case f.Form == queue.Unreadable || f.Form == queue.ParentOnly || it.Raw == nil && !refetches:
		it.Refuse("%s", fault.Text{Message: f.Error, Gist: f.Gist})
	case refetches:
		it.Want(it.ID.Key)
	case f.Stranded:
		it.Strand()
	case f.Form == queue.Keyless && p.Plan.Refetches:
		// If it has a key now, the source may have a newer version under that.
		if key := p.Transform.Identify(ctx, it.Raw).ID.Key; key != "" {
			it.Want(key)
		}
	}
	return nil
}
