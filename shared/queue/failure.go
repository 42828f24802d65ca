package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/expr"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/store"
)

// FailureFolder has a folder of blobs for each job: the data of its large open failures.
const FailureFolder = "failures/"

// Failure is a record that failed, and that no run has delivered since and no user dismissed.
type Failure struct {
	store.Meta
	Job   string `json:"job"`
	Key   string `json:"key"`
	Error string `json:"error"`
	// Gist is Error without what it quotes of the record.
	Gist string `json:"gist,omitempty"`
	// Submission is the one whose content the record is, if any.
	Submission string `json:"submission,omitempty"`
	// Attempts counts how often this version of the record failed for a fault of its own.
	Attempts int `json:"attempts"`
	// Parked failures are tried again only when the record changes or a user asks.
	Parked bool `json:"parked,omitempty"`
	// Entry is the run in which it last failed, at FailedAt. Root stands for the retries that see to it: see Entry.FailureRoot.
	Entry    string    `json:"entry"`
	FailedAt time.Time `json:"failedAt"`
	Root     string    `json:"root"`

	// Within is set if a flow has yet to take the record on from this job, and FlowRecord is then as in a Record.
	Within     StepRef `json:"within,omitzero"`
	FlowRecord string  `json:"stem,omitempty"`

	// Lineage names the records that this one was made of.
	Lineage record.Lineage `json:"lineage,omitempty"`

	// Address is the end of Key that is not the record's own: see config.Job.Address.
	Address string `json:"address,omitempty"`
	// Form says what Data is.
	Form Form `json:"form,omitempty"`
	// Stranded says that Data is the record as a flow has mapped it, and that it has not come through the flow's steps.
	Stranded bool `json:"stranded,omitempty"`
	// Data is the record as the source gave it, unless it is large and in Blob. Digest stands for the version that first failed.
	Data   string `json:"data,omitempty"`
	Blob   string `json:"blob,omitempty"`
	Digest uint64 `json:"digest,omitempty,string"`
	// Version keeps the record from being written over a newer one.
	Version record.Version `json:"version,omitzero"`
	// Variables and PlannedAt are those of the run that read the record, for the run that tries it again.
	Variables map[string]string `json:"variables,omitempty"`
	PlannedAt time.Time         `json:"plannedAt"`
	// File is the one that the record is from, if the job's expressions ask for it.
	File *expr.FileInfo `json:"file,omitempty"`
	// Scope goes into the idempotency key of the next attempt.
	Scope string `json:"scope,omitempty"`
	// Parent is the key of the record that this one was split from. Data is then that record.
	Parent string `json:"parent,omitempty"`
	// Op is Remove if the record has failed to leave the target.
	Op record.Op `json:"op,omitempty"`
	// Unclear says that a write of the record may have taken effect although it has failed.
	Unclear bool `json:"unclear,omitempty"`
	// Conflict stands for the values that Error shows, if it is a two-way pair's conflict.
	Conflict string `json:"conflict,omitempty"`
	// ListedBy is, for a record that cannot be read again by its key, the last run that met it in a list of all records.
	ListedBy string `json:"listedBy,omitempty"`

	// Renews says that this is the stored failure once more, and no news: it gives way if that has changed.
	Renews bool `json:"-"`
}

// ID returns the identity of the failure's record.
func (f *Failure) ID() record.ID {
	return record.ID{Key: strings.TrimSuffix(f.Key, f.Address), Address: f.Address}
}

// RecordVersion returns the version that has failed. A failure of format 1 is as old as the first run that had it.
func (f *Failure) RecordVersion() record.Version {
	root, _, _ := strings.Cut(f.Root, "/")
	return cmp.Or(f.Version, VersionOf(root))
}

// VersionOf returns the version of the records that came with an entry.
func VersionOf(entry string) record.Version {
	at, _ := store.IDTime(entry)
	return record.Version{At: at.UnixMicro(), Entry: entry}
}

// Form is what a failure has of its record.
type Form string

// The forms.
const (
	// Whole is a record with its key.
	Whole Form = ""
	// Keyless is a record whose key was made up, so the source does not know it by that.
	Keyless Form = "keyless"
	// Unreadable is text that the source could not make a record of.
	Unreadable Form = "unreadable"
	// KeyOnly has no data, because the record could not be read.
	KeyOnly Form = "key"
	// ParentOnly has the key of a predecessor's record whose dependants could not be listed.
	ParentOnly Form = "parent"
)

// A job's failures are spread over shards. Those that format 1 has put in one partition, which has the name of the
// shards' prefix, stay there until they are closed.
func failureShards(job string) store.Shards { return store.Shards{Prefix: "FAILURE#" + job, N: 8} }

// failurePartitions returns the shard of a key, which is the same at every address, and then the partition of format 1.
func failurePartitions(job, key string) []string {
	shards := failureShards(job)
	bare, _, _ := strings.Cut(key, "?")
	return []string{shards.Of(bare), shards.Prefix}
}

// Place implements store.Value.
func (f *Failure) Place() store.Place {
	key := platform.Key{PK: cmp.Or(f.Partition(), failurePartitions(f.Job, f.Key)[0]), SK: f.Key}
	p := store.Place{Key: key, Parent: platform.Key{PK: "LEFT#" + f.Root, SK: f.Key}}
	if f.Submission != "" {
		p.Group = platform.Key{PK: copiesPartition(f.Submission), SK: store.Digest(f.Job, f.Key)}
	}
	return p
}

// failureBlobs begins the names of the blobs in which a run stores the failures of a submission, or of none.
func failureBlobs(e *Entry, submission string) string {
	return FailureFolder + e.Job + "/" + e.ID + "-" + submission
}

// FailureRange selects a job's open failures or, with a root, those that one chain of retries sees to.
func FailureRange(job, root string, limit int) store.Range {
	if root != "" {
		return store.Range{Index: platform.ByParent, Partitions: []string{"LEFT#" + root}, Limit: limit}
	}
	shards := failureShards(job)
	return store.Range{Partitions: append(shards.All(), shards.Prefix), Limit: limit}
}

// Failures reads and dismisses open failures. Runs open and close them, with their checkpoints.
type Failures struct{ store *store.Store }

// List returns a page of a job's open failures, in the order of their keys.
func (fs Failures) List(ctx context.Context, job, cursor string, limit int) ([]*Failure, string, error) {
	return store.List[Failure](ctx, fs.store, FailureRange(job, "", limit).From(cursor))
}

// Count counts a job's open failures, up to limit.
func (fs Failures) Count(ctx context.Context, state *JobState, limit int) (int, error) {
	if !state.HasFailed {
		return 0, nil
	}
	return fs.store.Count(ctx, FailureRange(state.Job, "", limit))
}

// Of returns the open failures among the keys, by key. It may return others too.
func (fs Failures) Of(ctx context.Context, job string, keys []string) (map[string]*Failure, error) {
	keysIn := map[string][]string{}
	for _, key := range keys {
		for _, pk := range failurePartitions(job, key) {
			keysIn[pk] = append(keysIn[pk], key)
		}
	}
	partitions := slices.Sorted(maps.Keys(keysIn))
	found := make([][]*Failure, len(partitions))
	err := store.Each(len(partitions), func(i int) (err error) {
		found[i], err = store.Among[Failure](ctx, fs.store, partitions[i], keysIn[partitions[i]])
		return err
	})
	byKey := map[string]*Failure{}
	for _, f := range slices.Concat(found...) {
		byKey[f.Key] = f
	}
	return byKey, err
}

// find returns the open failure with a key, or nil.
func (fs Failures) find(ctx context.Context, job, key string) (*Failure, error) {
	found, err := fs.Of(ctx, job, []string{key})
	return found[key], err
}

// At returns, by the keys given, the open failures of those records at an address.
// A key may also be a failure's own, with its address in it.
func (fs Failures) At(ctx context.Context, job string, keys []string, address string) (map[string]*Failure, error) {
	var addressed []string
	for _, key := range keys {
		addressed = append(addressed, strings.TrimSuffix(key, address)+address)
	}
	found, err := fs.Of(ctx, job, addressed)
	byKey := make(map[string]*Failure, len(keys))
	for i, key := range keys {
		byKey[key] = found[addressed[i]]
	}
	return byKey, err
}

// Data returns the record of a failure, or nil if it has none.
func (fs Failures) Data(ctx context.Context, f *Failure) (json.RawMessage, error) {
	switch {
	case f.Blob != "":
		return fs.store.Blob(ctx, f.Blob)
	case f.Data != "":
		return json.RawMessage(f.Data), nil
	}
	return nil, nil
}

// Dismiss closes an open failure without delivering its record.
func (fs Failures) Dismiss(ctx context.Context, job, key string) error {
	return fs.store.Update(ctx, func(c *store.Change) error {
		f, err := fs.find(ctx, job, key)
		if f == nil || err != nil {
			return cmp.Or[error](err, fault.New(fault.NotFound, "job %s has no open failure %q", job, key))
		}
		c.Delete(f)
		return nil
	})
}

// MaxFailureChanges is how many open failures one checkpoint can store or close. They commit with it,
// so that a run's results and its job's failures never disagree.
const MaxFailureChanges = 32

// prepareFailures does what has to come before the failures of a report are committed.
func (r *Run) prepareFailures(ctx context.Context, report *RunState) error {
	// More costs less in a blob, and with JSON's escapes might not fit into one transaction.
	const inlineBytes = 4 << 10
	q := r.queue
	if len(report.Failed) > 0 {
		if err := r.noteFailed(ctx); err != nil {
			return err
		}
	}
	return store.Each(len(report.Failed), func(i int) error {
		f := report.Failed[i]
		if len(f.Data) <= inlineBytes {
			return nil
		}
		data := []byte(f.Data)
		f.Blob, f.Data = failureBlobs(r.Entry, f.Submission)+store.Digest(f.Key, f.Data), ""
		return q.store.PutBlob(ctx, f.Blob, data)
	})
}

// noteFailed sets the job's HasFailed.
func (r *Run) noteFailed(ctx context.Context) error {
	if r.HasFailed() {
		return nil
	}
	err := r.queue.store.Update(ctx, func(c *store.Change) error {
		state, err := r.queue.State(ctx, r.Entry.Job)
		if !state.HasFailed { // of many runs that fail at once, one writes
			state.HasFailed = true
			c.Put(state)
		}
		return err
	})
	r.hasFailed.Store(err == nil)
	return err
}

// changeFailures adds a report's failures to the change that stores it.
func (report *RunState) changeFailures(c *store.Change) {
	for _, f := range report.Closed {
		c.Delete(f)
	}
	for _, f := range report.Failed {
		c.Put(f)
	}
}

// reconcileFailures settles a conflict with a run beside this one, which may have stored a newer version's failure.
// That is neither closed nor replaced, or its record would be lost.
func (r *Run) reconcileFailures(ctx context.Context, state *RunState) error {
	var keys []string
	for _, f := range slices.Concat(state.Closed, state.Failed) {
		keys = append(keys, f.Key)
	}
	all, err := r.queue.Failures.Of(ctx, r.Entry.Job, keys)
	if err != nil {
		return err
	}
	stored := func(f *Failure) *Failure { return cmp.Or(all[f.Key], &Failure{}) }
	state.Closed = slices.DeleteFunc(state.Closed, func(f *Failure) bool { return stored(f).Meta != f.Meta })
	state.Failed = slices.DeleteFunc(state.Failed, func(f *Failure) bool {
		other := stored(f)
		if other.Meta != f.Meta && (f.Renews || other.Key != "" && other.RecordVersion().Compare(f.Version) > 0) {
			return true
		}
		f.Meta = other.Meta
		return false
	})
	return nil
}

// HasFailed reports whether the job may have open failures, as far as this run can tell.
func (r *Run) HasFailed() bool { return r.State.HasFailed || r.hasFailed.Load() }
