// Package simulation has only tests: seeded histories of the real functions on a platform that misbehaves
// in every way that AWS may, in simulated time. After each, nothing that was acknowledged may be lost.
//
//	go test ./shared/simulation -run Histories -timeout 0 -histories 10000 # -first splits the seeds among processes
//	go test ./shared/simulation -run Histories -story feed -seed 42 -v     # replays one; -calls adds each call
//
// A history is half an hour of work and faults, a calm in which all must come right, and three days in which things expire.
// A failure prints the story and the seed that replay it.
//
// # Faults
//
//   - Up to half of the wake-ups are dropped, doubled, reordered, or delayed by up to ten minutes.
//   - Calls to the table, blobs, queues, source, target and receivers fail before or after they take effect. Each is also down for minutes.
//   - Workers are killed at any call, or frozen for up to five minutes.
//   - Partitions are throttled for seconds, and a transaction cancels the writes that meet it at an item.
//   - Indexes lag by 30 seconds, and clocks differ by 10.
//   - FIFO deduplicates and blocks groups, Scheduler is 60 seconds late, and the TTL up to two days.
//
// # Stories
//
// Each history tells one story, with its own jobs, users and other systems. To add one, implement story and name it in story_test.go.
//
//   - office: Every kind of job and run, submissions and their deletion, callbacks, pauses and changes of the document.
//   - catalog: A list whose cursor hides an offset. It changes during the read, ends early, has errors inside a 200, and stamps
//     that are late, null or nonsense.
//   - feed: A log with several versions of each record, values that return to what they were, records that go and come back,
//     and a field that differs with each reading.
//   - webhooks: Two tenants whose webhooks overtake each other, to a sync and a flow. Some have one stamp, delete their record, or
//     come in large batches. Runs are cancelled, records erased, and jobs removed for a while.
//   - crm: A target with find and create, and two keys with one email.
//   - twoway: Two address books that a pair keeps in step, while people create, edit and delete in both.
//
// In catalog, feed, webhooks and crm, the target refuses some records with a 422 or inside a 200, forbids them or hangs, and answers 504 to writes
// that have taken effect. It is also the judge. It must end up with the newest version of each record, or that version must be
// listed. It must never go back to an older version and, where it goes by Idempotency-Key, never book one twice. Meanwhile
// people re-run and dismiss failures.
//
// A test shows that the simulation can fail. It finds a broken guarantee without each of these: fencing, the sweeper, the overlap,
// the ledger, idempotency keys, the owners of links, the listing of cancelled records, and the checks of refusals and totals.
//
// # The last release
//
// infra/with-last-release compiles the last release in beside this one. One test then tells office with an upgrade in the storm,
// during which both releases answer for each function. Another shows that the last release alone fails the four stories above.
//
//	infra/with-last-release -v -run Upgrade -histories 1000
//	infra/with-last-release -v -run LastRelease -histories 50
package simulation
