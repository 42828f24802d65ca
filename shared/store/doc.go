// Package store keeps Go values in the table, and commits a change together with what follows from it.
//
// # Items
//
// Every item has the keys PK and SK, a revision that changes with each write, and the format of its layout. The attribute
// expires is the TTL, in seconds since 1970. An expired item may linger for two days, and is ignored meanwhile. Times are
// ISO 8601 in UTC, and IDs are ULIDs, which sort by time. Users' JSON is stored as text, so that it keeps its digits.
//
// Each line gives PK, then SK in brackets. n is the number of a shard.
//
//   - ENTRY#c (Entry ID): An entry. c is the last character of its ID: R for reports, D DQM, F flows, M maintenance,
//     and sixteen others for syncs.
//   - JOB#job (STATE): paused, watermark, lockedBy, the scheduled entry, a breakdown, which deletions wait, and probeAt during
//     an outage.
//   - JOB#job (JOIN#digest): The waiting entry that equal triggers join.
//   - LINE#job#user, #retry, #other (Planned time, entry ID): An open entry of the exclusive lane.
//   - JOB#job (BACKLOG): Stands on the sweeper's agenda for the job's waiting entries, which it then looks at only once a day.
//   - JOB#job (WAITING): An estimate of how many entries are in the job's lines, while they are long.
//   - HELD#job#0–7 (Entry ID): A parallel entry that waits for a pause or an outage to end.
//   - QUEUED#job#0–7 (Entry ID): A parallel entry that waits because slow runs fill its connection's share of the workers.
//   - SEAT#connection (Entry ID), DOOR#connection (DOOR): One of those slow runs, and the item by which admissions take turns.
//   - FAILURE#job#0–7 (Record key, and any variables in its address): An open failure, with its data.
//   - LEDGER#job#system (HEAD): The segments of a job's ledger, oldest first, and the pending ones that runs are writing.
//     system is a digest.
//   - LEDGER#job#system#0–7 (Record key, then U+0001 and any address): One record's row, which takes precedence over the
//     segments. With a holder, it is what that run set out to write.
//   - FILES#job#system (A digest of a file's name): The version of a file that a job has read, and that has not been moved.
//   - COPIES#submission (Entry ID): A run that took up one of a submission's open failures.
//   - FLOW#entry (RETRY, BYPASS#step): The last retry of a flow's run, and the last run that took up a step's failures without it.
//   - OWNER#job#digest (OWNER): The key that a record of the target is linked to. The digest is of system, targetKey and
//     address.
//   - CREATE#job#digest (CREATE): A create that has been sent, for one search or one record, and the targetKey that it gave.
//   - PAIR#job#digest (PAIR): One side of a record in a two-way pair: digests of its fields when both sides last agreed.
//   - CREATING#job#digest (A digest of the record's key): A pair's create that has had no answer, with its short field values,
//     for up to 30 days.
//   - ERASURE (NEXT#job, or an ID): The records that wait to be erased, as digests, and how far each search has come.
//   - STATS#job, STATS#* (Day): The totals of a job, and of all.
//   - STATS, TALLY#n (CURSOR, entry ID): How far the totals have been folded, and runs that ended too late for that cursor.
//   - SWEEP (FRESH): How far the sweeper has passed over the entries that are in no index yet.
//   - CONFIG (CURRENT, VERSION#number, RECONCILED): The documents, and the last one that schedules are in line with.
//   - NOTICES (Job, event): What watchers were last told of a job.
//   - RECEIPT#digest (RECEIPT): What a request with an idempotency key created.
//   - AUDIT (ID): Something that a user did.
//   - LOGOUT#session (LOGOUT): A session of the console that has been logged out, until its cookie is void.
//   - SECRET#name, SECRETS (FINGERPRINT, SCAN): On AWS: a keyed digest of a secret's value, and how far SSM has been searched
//     for secrets set there.
//   - LOGIN#digest (TOKENS): The newest refresh token and access token, encrypted with a key made from the first token, and who
//     is refreshing.
//   - CHECKUP#id, CHECKUPS (CHECKUP, FINDING#check, SWEEP): What laufwerk doctor has asked and found, for an hour.
//   - RATE#connection (EVERY#interval): The next free time slot of a rate limit.
//   - SUBMISSION#0–15 (Submission ID): A submission, with its events.
//   - CALLBACK#id (Callback ID, or ATTEMPT#time#…): The callbacks about a submission or entry, or one notice, and their earlier
//     attempts.
//   - RECEIVER#name, DESTINATION#id (SLOW, OUTAGE): A receiver that is being slowed, and a destination's outage.
//
// # Indexes
//
// All three are sparse and hold only keys. Their attributes are duePK and dueSK, and so on. Each line gives the index, then its partition.
//
//   - due, DUE#open#0–3, DUE#running#0–1: Unfinished entries, by when the sweeper looks at them. A parallel sync enters it only
//     if it outlasts half a minute.
//   - due, ENDED#failed#0–3, ENDED#cancelled#0–3: Entries that ended so, by the time of their end.
//   - due, DUE#callback#n, DUE#submission#n and others: Pending callbacks, and submissions that are to be deleted.
//   - group, JOB#job#c: A job's entries.
//   - group, COPIES#submission: The open failures that hold a submission's records.
//   - group, FINGERPRINT#digest: The secrets that hold a token.
//   - group, CALLBACKS#status#0–7: The callbacks.
//   - group, DESTINATION#id#status#0–1: A destination's submissions.
//   - parent, SENDER#client#0–1: A sender's submissions.
//   - parent, HELD#receiver: The callbacks that wait for a slow receiver.
//   - parent, ORIGIN#entry: What followed from an entry.
//   - parent, LEFT#entry, LEFT#entry/job/n: The open failures that an entry's retries see to, and those of a flow's step.
//
// # Blobs
//
// The bucket, or the folder blobs of the embedded mode, holds these:
//
//   - config/VERSION-DIGEST/: A document as it was applied, and as it was checked.
//   - runs/ENTRY/input-…, results-…, keys-…, findings-…, passed-…, held-…: Pages of records as gzipped JSON arrays, named by
//     number and lease. A result without a status has succeeded. lineage has digests of the records that a row was made of, and
//     erased marks where a row was.
//   - runs/ENTRY/page-…: A source's page that outlasts an invocation, in Go's gob encoding, until the run ends.
//   - runs/ENTRY/listing-…: What the target has listed, until a verify or a dry run ends.
//   - runs/ENTRY/document.json: The document of a dry run that does not go by the one in force.
//   - runs/ENTRY/output…: A report's file, or findings.
//   - backups/ENTRY/: Pages of what the target held before.
//   - failures/JOB/: The data of open failures over 4 KB.
//   - ledger/JOB/SYSTEM/: Segments: a ledger's rows, sorted by record, in the format that shared/ledger/segment describes.
//   - submissions/ID/: A submission's content and attachments.
//
// # What format 1 has left
//
// A release without a ledger wrote these. This one adds none of them.
//
//   - LINK#job#key: The target's key for a source's. Read, and taken into the ledger when its record is next written.
//   - windows/JOB/: The versions near a watermark: 64-bit digests of key and content, and the stamp, each little-endian. Read
//     until the job's next complete run, and then removed.
//   - NEWEST#flow#digest: Which run of a flow had the newest version of a record. Read by the retries of runs from that time.
//   - FAILURE#job, HELD#job: Open failures and held entries in one partition. Each stays there until it is closed or woken.
//   - SINGLE#job#n: A single transfer's marker for a running sync. Left to expire.
package store
