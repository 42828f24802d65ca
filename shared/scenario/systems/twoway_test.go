package systems_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/laufwerk/laufwerk/shared/app/ops"
	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/connector/postgres/postgrestest"
	"github.com/laufwerk/laufwerk/shared/machinetest/giteatest"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/scenario"
)

func TestGiteaAndPostgresStayInStep(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		const issues = "/repos/acme/shop/issues"
		gitea, db := giteatest.New(t), postgrestest.New(t)
		gitea.Call(http.MethodPost, "/user/repos", `{"name":"shop"}`, nil)
		db.Exec(`CREATE TABLE tickets (id text PRIMARY KEY, number integer, subject text NOT NULL, details text, state text NOT NULL DEFAULT 'open')`)
		w.SetSecret("GITEA_TOKEN", gitea.Token)
		w.SetSecret("DESK_DATABASE", db.URL)
		w.ApplyFile(examples+"two-way.yaml", "https://git.example.com/api/v1", gitea.URL, "    schedule: {every: 5m}\n", "")

		both := func() (written int64) {
			for _, job := range []string{"tickets", "issues"} {
				written += w.Manual(job).Counts.Succeeded
			}
			return written
		}
		expect := func(inGitea, inTable []string) {
			t.Helper()
			both()
			var listed []struct {
				Number             int
				Title, Body, State string
			}
			gitea.Call(http.MethodGet, issues+"?state=all", "", &listed)
			var got []string
			for _, i := range listed {
				got = append(got, fmt.Sprintf("%d|%s|%s|%s", i.Number, i.Title, i.Body, i.State))
			}
			slices.Sort(got)
			scenario.Equal(t, "issues", got, inGitea)
			scenario.Equal(t, "tickets", db.Rows("SELECT * FROM tickets ORDER BY number"), inTable)
			scenario.Equal(t, "writes of the next round", both(), 0)
		}

		// Each side has a record of its own, and both have a third. Gitea trims a title.
		gitea.Call(http.MethodPost, issues, `{"title":"Cart is empty","body":"Since Monday"}`, nil)
		gitea.Call(http.MethodPost, issues, `{"title":"Wrong VAT"}`, nil)
		db.Exec(`INSERT INTO tickets (id, subject, details, state) VALUES ('a', 'Wrong VAT', '19 %', 'open'), ('b', 'Slow search ', NULL, 'closed')`)
		expect([]string{"1|Cart is empty|Since Monday|open", "2|Wrong VAT|19 %|open", "3|Slow search||closed"},
			[]string{"issue-1|1|Cart is empty|Since Monday|open", "a|2|Wrong VAT|19 %|open", "b|3|Slow search |NULL|closed"})

		// The two sides edit different fields of one record, and the same field of another.
		gitea.Call(http.MethodPatch, issues+"/1", `{"state":"closed"}`, nil)
		gitea.Call(http.MethodPatch, issues+"/2", `{"body":"7 %"}`, nil)
		db.Exec(`UPDATE tickets SET details = 'Since Sunday' WHERE number = 1; UPDATE tickets SET details = '0 %' WHERE id = 'a'`)
		expect([]string{"1|Cart is empty|Since Sunday|closed", "2|Wrong VAT|7 %|open", "3|Slow search||closed"},
			[]string{"issue-1|1|Cart is empty|Since Sunday|closed", "a|2|Wrong VAT|0 %|open", "b|3|Slow search |NULL|closed"})
		contains(t, w.Failures("issues")["2"].Error, `conflict: details is "7 %" for issues and "0 %" for tickets`)

		started, err := ops.For(w.App, &config.Client{ID: "desk", Role: config.Admin}).Failures.Resolve(t.Context(), "issues", ops.Pick{Key: "2", Winner: "tickets"})
		w.Must(err)
		w.Settle()
		w.Expect(w.Entry(started[0].ID), queue.Succeeded, 1, 0, 0)
		scenario.Equal(t, "open failures", slices.Concat(failures(w, "issues"), failures(w, "tickets")), nil)
		expect([]string{"1|Cart is empty|Since Sunday|closed", "2|Wrong VAT|0 %|open", "3|Slow search||closed"},
			[]string{"issue-1|1|Cart is empty|Since Sunday|closed", "a|2|Wrong VAT|0 %|open", "b|3|Slow search |NULL|closed"})

		// Each side deletes a record.
		gitea.Call(http.MethodDelete, issues+"/1", "", nil)
		db.Exec(`DELETE FROM tickets WHERE id = 'b'`)
		expect([]string{"2|Wrong VAT|0 %|open"}, []string{"a|2|Wrong VAT|0 %|open"})
	})
}
