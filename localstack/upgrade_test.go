//go:build stack

package localstack_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/laufwerk/laufwerk/shared/machinetest"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/platform/cloud/cloudtest"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/scenario"
)

// upgraded deploys the last release, and then this tree over it while it has work under way.
func upgraded(t *testing.T, apiType string) (*stack, *workUnderWay) {
	t.Helper()
	lastRelease, err := os.ReadFile("../infra/last-release")
	if err != nil {
		t.Fatal(err)
	}
	s := create(t, checkOut(t, strings.TrimSpace(string(lastRelease))), apiType)
	work, before := beginWork(t, s.client), s.outputs
	s.deploy(t, ".", fileBuckets) // The other parameters keep their values.
	for _, name := range []string{"Url", "TableName", "BucketName"} {
		scenario.Equal(t, name+" after the upgrade", s.outputs[name], before[name])
	}
	work.finish(t, s.client)
	return s, work
}

// recovered follows the runbook, and deploys a new stack on the copies.
func recovered(t *testing.T, from *stack, apiType string) *stack {
	t.Helper()
	cloudtest.KeepVersions(t, from.aws, from.outputs["BucketName"])
	parameters := run(t, "go", "run", "./infra/recover",
		"-table", from.outputs["TableName"], "-bucket", from.outputs["BucketName"], "-at", time.Now().Format(time.RFC3339))
	s := create(t, ".", apiType, append(strings.Fields(string(parameters)), fileBuckets)...)
	scenario.Equal(t, "the data in use", string(parameters),
		fmt.Sprintf("ExistingTable=%s ExistingBucket=%s\n", s.outputs["TableName"], s.outputs["BucketName"]))
	return s
}

// checkOut returns a folder with a commit of the repository's history.
func checkOut(t *testing.T, commit string) string {
	t.Helper()
	cloudtest.Endpoint(t)
	machinetest.Need(t, "the repository's history", exec.Command("git", "cat-file", "-e", commit).Run())
	tree, archive := t.TempDir(), filepath.Join(t.TempDir(), "tree.tar")
	run(t, "git", "archive", "--output", archive, commit)
	run(t, "tar", "-xf", archive, "-C", tree)
	run(t, "go", "build", "-C", tree, "./functions/...") // Its make deploy would compile each package five times.
	return tree
}

const workDocument = `
connections: {slow: {url: %q}, picky: {url: %q}}
clients: [{id: portal, role: sender, tokenSecret: OLD_TOKEN}]
destinations: [{id: archive}]
jobs:
  - {id: was-running, source: &input {key: .id, input: {}}, target: {http: {connection: slow, write: &write "PUT /items/{key}", concurrency: 1}}}
  - {id: was-failing, trigger: {path: failing, public: true}, source: *input, target: &picky {http: {connection: picky, write: *write}}}
  - {id: was-paused, trigger: {path: paused, public: true}, source: *input, target: *picky}
`

const (
	oldToken    = "a-token-that-the-last-release-stored"
	oldScan     = "\xff\xd8 a scan"
	slowRecords = 600
)

// workUnderWay is a running entry, an open failure, an entry that a pause holds, and an unfinished submission.
type workUnderWay struct {
	slow, picky               *scenario.System
	running, held, submission string
}

func beginWork(t *testing.T, c client) *workUnderWay {
	t.Helper()
	w := &workUnderWay{slow: scenario.NewSystem(t, platform.SystemClock{}), picky: scenario.NewSystem(t, platform.SystemClock{})}
	c.do(t, "PUT /v1/secrets/OLD_TOKEN", oldToken, http.StatusNoContent)
	c.apply(t, fmt.Sprintf(workDocument, reachable(w.slow.URL), reachable(w.picky.URL)))

	w.picky.Refuse(http.StatusUnprocessableEntity, "refused")
	_, failed := c.trigger(t, "", "failing", `{"id":"refused"}`)
	scenario.Equal(t, "the run with a refused record", failed.Status, queue.Failed)

	c.do(t, "POST /v1/jobs/was-paused/pause", "", http.StatusOK)
	w.held = c.as("").do(t, "POST /dw/trigger/paused", `{"id":"held"}`, http.StatusOK).header.Get("Laufwerk-Entry")

	sender := c.as("Bearer " + oldToken)
	draft := sender.do(t, "POST /v1/submissions", `{"destinationId":"archive","attachments":["scan.jpg"]}`, http.StatusCreated)
	w.submission = "/v1/submissions/" + decode[struct{ ID string }](t, draft).ID
	sender.do(t, "PUT "+w.submission+"/attachments/scan.jpg", oldScan, http.StatusNoContent)

	// At this pace the run outlasts any deployment.
	w.slow.Hook(func(scenario.Call) int {
		<-time.After(2 * time.Second)
		return 0
	})
	var records []string
	for i := range slowRecords {
		records = append(records, fmt.Sprintf(`{"id":"%03d"}`, i))
	}
	started := c.do(t, "POST /v1/jobs/was-running/runs", `{"records":[`+strings.Join(records, ",")+`]}`, http.StatusAccepted)
	w.running = decode[entry](t, started).ID
	eventually(t, "the run's first record", func() bool { return len(w.slow.Items()) > 0 })
	return w
}

func (w *workUnderWay) finish(t *testing.T, c client) {
	t.Helper()
	if len(w.slow.Items()) == slowRecords {
		t.Error("the run was over before the upgrade")
	}
	w.slow.Hook(nil)
	w.picky.Hook(nil)
	c.as("Bearer "+oldToken).do(t, "PUT "+w.submission, `{"data":{}}`, http.StatusOK)
	c.do(t, "POST /v1/jobs/was-paused/resume", "", http.StatusOK)
	c.do(t, "POST /v1/jobs/was-failing/failures/retry", "", http.StatusAccepted)

	c.succeeded(t, c.await(t, w.held), queue.Triggered, 1)
	c.succeeded(t, c.await(t, w.running), queue.Manual, slowRecords)
	eventually(t, "the failure to be closed", func() bool { return len(list[struct{}](t, c, "/v1/jobs/was-failing/failures")) == 0 })
	scenario.Equal(t, "the records of the long run", len(w.slow.Items()), slowRecords)
	scenario.Equal(t, "the other records", w.picky.Items(), map[string]string{"refused": `{"id":"refused"}`, "held": `{"id":"held"}`})
}

// checkRecovered reads from the table and from the bucket what the last release has written.
func (w *workUnderWay) checkRecovered(t *testing.T, c client) {
	t.Helper()
	c.succeeded(t, c.await(t, w.running), queue.Manual, slowRecords)
	scenario.Equal(t, "the attachment", string(c.do(t, "GET "+w.submission+"/attachments/scan.jpg", "", http.StatusOK).body), oldScan)
}
