package queue

import (
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/store"
)

// An entry's ID ends in a character that names its partition. So syncs are spread over sixteen,
// and the few entries of another kind are found without reading the many syncs.
var shardsOfKind = map[config.Kind]string{
	config.Sync: syncShards, config.Report: "R", config.DQM: "D", config.Flow: "F", config.Maintenance: "M",
}

const (
	// addedShards are those that format 1 did not have.
	addedShards = "89ABCEGH"
	syncShards  = "01234567" + addedShards
	allShards   = syncShards + "RDFM"
)

// Unfinished entries are on one of two agendas, and those that ended badly stay findable, by the time of their end.
var (
	// openAgenda also keeps a short run from start to end, which saves moving it in the index.
	openAgenda    = store.Agenda{Prefix: "DUE#open", N: 4}
	runningAgenda = store.Agenda{Prefix: "DUE#running", N: 2}
	agendas       = []store.Agenda{runningAgenda, openAgenda}
)

func endedAs(status Status) store.Shards {
	return store.Shards{Prefix: "ENDED#" + string(status), N: 4}
}

// NewEntryID returns an ID for an entry of the kind.
func NewEntryID(kind config.Kind, now time.Time) string {
	return entryID(kind, store.NewID(now))
}

// keptOfID is how much an entry's ID keeps of the one that it is made from. That is unique by itself.
const keptOfID = 25

func entryID(kind config.Kind, from string) string {
	shards := shardsOfKind[kind]
	i := strings.IndexByte(ulid.Encoding, from[keptOfID]) % len(shards)
	return from[:keptOfID] + shards[i:i+1]
}

func shardOf(id string) string { return id[len(id)-1:] }

func partitions(prefix, shards string) []string {
	names := strings.Split(shards, "")
	for i := range names {
		names[i] = prefix + names[i]
	}
	return names
}

const entryPrefix = "ENTRY#"

func entryKey(id string) platform.Key { return platform.Key{PK: entryPrefix + shardOf(id), SK: id} }

// AddedEntryPartitions returns those of EntryPartitions that format 1 did not have.
func AddedEntryPartitions() []string { return partitions(entryPrefix, addedShards) }

func historyPrefix(job string) string { return "JOB#" + job + "#" }

func originPartition(id string) string { return "ORIGIN#" + id }

// Place implements store.Value.
func (e *Entry) Place() store.Place {
	p := store.Place{
		Key:     entryKey(e.ID),
		Group:   platform.Key{PK: historyPrefix(e.Job) + shardOf(e.ID), SK: e.ID},
		Expires: e.ExpiresAt,
	}
	if e.Origin != "" {
		p.Parent = platform.Key{PK: originPartition(e.Origin), SK: e.ID}
	}
	switch {
	case e.Status == Failed || e.Status == Cancelled:
		p.Due = platform.Key{PK: endedAs(e.Status).Of(e.ID), SK: store.FirstID(e.FinishedAt) + e.ID}
	case e.LookAt.IsZero(): // it has succeeded, or is fresh
	case e.Mends, e.Status == Running && !e.LookAt.Before(e.Lease.Until):
		p.Due = runningAgenda.At(e.LookAt, e.ID)
	case !e.Status.Ended():
		p.Due = openAgenda.At(e.LookAt, e.ID)
	}
	return p
}

// The kinds of wake-up that the queue sends.
const (
	wakeEntry       = "entry"
	wakeRelease     = "release"
	wakeReleaseRest = "release-rest"
	wakeAdmit       = "admit"
	wakeAdmitAgain  = "admit-again"
	wakeAdmitted    = "admitted"
)

func parallelWakeup(job, entry string, at time.Time) platform.Wakeup {
	return platform.Wakeup{Lane: platform.Parallel, Group: job, Kind: wakeEntry, ID: entry, At: at}
}

// wakeup returns the entry's wake-up. Only the first goes through the exclusive lane:
// a later one would wait there behind the message of the worker that died.
func (e *Entry) wakeup(now time.Time) platform.Wakeup {
	w := parallelWakeup(e.Job, e.ID, time.Time{})
	w.Connection = e.Connection
	switch {
	case e.Exclusive && e.Status == Open:
		w.Lane = platform.Exclusive
	case e.Channel != "":
		w.Group = e.Channel
	}
	if e.Status == Open && e.PlannedAt.After(now) {
		w.At = e.PlannedAt
	}
	return w
}
