package pipeline

import (
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// results lists what has become of each record.
type results struct {
	journal *run.Journal
	// withData and withVersion say what the result of a delivered record holds for those who get it. With handsOn, somebody does.
	withData, withVersion, handsOn bool
	// job is set if other jobs get the records, whose lineage then has their marks.
	job string
}

func newResults(s *run.Slice) results {
	r := results{journal: &s.Journal, withData: s.KeepsOutput(), withVersion: s.PassesOutputOn() || s.Plan.Resumption == queue.AtRecords, handsOn: s.HandsOn()}
	if r.withVersion || len(s.Job.Successors) > 0 {
		r.job = s.Job.ID
	}
	return r
}

// listedUnchanged is the number of records after which a run only counts those that are unchanged.
const listedUnchanged = pages.MaxRows

func (r results) add(it *Item) {
	j := r.journal
	j.Dirty, j.Submitted = true, j.Submitted || it.Submission != ""
	if it.Silent {
		return
	}
	j.Counts.Add(it.Status)
	row := pages.Row{
		Key: it.ID.Key, Address: it.ID.Address, Status: it.Status, Reason: it.Reason, HandedOn: it.HandedOn && r.handsOn,
		Submission: it.Submission, FlowRecord: it.FlowRecord, Lineage: it.Lineage, ListedAs: it.ListedAs,
	}
	// The version also tells an erasure whether a failure that is tried again has come before it.
	if it.Replays != nil || r.withVersion && row.Delivered() && !it.Removed() {
		row.Version = record.Version{At: it.Version.At, Entry: it.Version.Entry, Seq: it.Version.Seq}
	}
	switch {
	case it.Removed():
		row.Removed = true
		j.Counts.Removed++
	case it.Status == record.Failed:
		row.Error, row.Gist = it.Err.Message, it.Err.Gist
	case row.Delivered():
		if r.withData {
			row.Data = it.Data
		}
		if r.job != "" {
			row.Lineage = it.Lineage.With(record.MarkOf(r.job, it.ID))
		}
	case it.Unchanged && j.Counts.Read > listedUnchanged:
		return
	}
	if row.HandedOn {
		j.Spared++
	}
	j.AddResult(&row)
}
