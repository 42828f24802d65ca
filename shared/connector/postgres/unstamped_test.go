package postgres_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/laufwerk/laufwerk/shared/connector"
)

func TestRowsWithoutAChangeTimeAreListed(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, at timestamptz, note text);
		INSERT INTO t VALUES (1, '2020-01-01Z', ''), (2, NULL, ''), (3, '2030-01-01Z', ''), (4, NULL, ''), (5, NULL, 'at >= $1'), (6, '2030-01-01Z', '')`)
	for _, condition := range []string{
		`at >= $1 AND note <> 'at >= $1'`,
		`id <> 5 and (t."at">$1::timestamptz - interval '1 h') ORDER BY id;`,
		`$1 <= at /* ( */ AND id <> 5 -- at > $1`,
		`date_trunc('day', at) >= greatest($1, '2019-01-01Z'::timestamptz) AND id NOT IN (5)`,
		`at BETWEEN $1 AND now() + interval '100 years' AND id <> 5`,
		`(at >= $1 OR at IS NULL) AND id <> 5`,
		`id IN (SELECT id FROM t WHERE at >= $1) AND id <> 5`,
	} {
		for _, paging := range []string{"pageSize: 1", "pageSize: 2, keyColumns: [at, id]"} {
			source := r.source(fmt.Sprintf(`query: %q, params: [$since], %s`, "SELECT * FROM t WHERE "+condition, paging))
			if got := r.read(source, connector.Ask{}); len(got) != 5 {
				t.Errorf("%s, everything: got %v", condition, got)
			}
			if got := r.read(source, connector.Ask{Since: &connector.Since{Time: start}}); len(got) != 4 {
				t.Errorf("%s, changes: got %v", condition, got)
			}
		}
	}
	_, err := r.readAll(r.source(`query: "SELECT * FROM t WHERE at >= $1", params: [$since], pageSize: 2, keyColumns: [at, id]`), connector.Ask{})
	blamed(t, err, connector.Refused, "set keyColumns")
	_, err = r.readAll(r.source(`query: "SELECT * FROM (SELECT id FROM t WHERE at >= $1) s", params: [$since]`), connector.Ask{})
	blamed(t, err, connector.Down, "the column that changedAt names")
}

func TestAQueryThatLeavesOutRowsWithoutAChangeTimeSaysSo(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int PRIMARY KEY, at timestamptz); CREATE VIEW "The view" AS SELECT * FROM t;
		INSERT INTO t VALUES (1, '2030-01-01Z'), (2, NULL), (3, '2030-01-01Z'), (4, '2020-01-01Z');
		CREATE TABLE whole AS SELECT * FROM t WHERE at IS NOT NULL`)
	for from, want := range map[string]struct {
		rows  int
		fault string
	}{
		`t WHERE NOT at < $1`:                                           {2, "t has rows whose change time is NULL"},
		`"The view" WHERE tstzrange($1, NULL) @> at`:                    {2, `"The view" has rows`},
		`t JOIN (SELECT $1::timestamptz AS since) s ON t.at >= s.since`: {2, "OR at IS NULL"},
		`t WHERE NOT at < $1 OR at IS NULL`:                             {3, ""},
		`t WHERE (at < $1) IS NOT TRUE`:                                 {3, ""},
		`t WHERE NOT at < $1 AND t."at" IS NOT NULL`:                    {2, ""},
		`whole WHERE NOT at < $1`:                                       {2, ""},
	} {
		for _, pageSize := range []int{1, 10} {
			source := r.source(fmt.Sprintf(`query: %q, params: [$since], pageSize: %d`, "SELECT * FROM "+from, pageSize))
			got, err := r.readAll(source, connector.Ask{Since: &connector.Since{Time: start}})
			if len(got) != want.rows || want.fault == "" && err != nil {
				t.Errorf("%s: got %v, %v", from, got, err)
			}
			if want.fault != "" {
				blamed(t, err, connector.Refused, want.fault)
			}
		}
	}
}

func TestSinceComparesWithWallTimesInTheSourcesZone(t *testing.T) {
	r := newRig(t, `CREATE TABLE t (id int, at timestamp); INSERT INTO t VALUES (1, '2027-01-04 06:59'), (2, '2027-01-04 07:00')`)
	for _, condition := range []string{`$1", params: [$since]`, `$1::timestamptz", params: [$since]`, `to_timestamp($1::float8 / 1000)", params: [$sinceMs]`} {
		doc := r.parse(`source: {key: .id, changedAt: .at, timezone: America/New_York, postgres: {connection: db, query: "SELECT * FROM t WHERE at >= ` + condition + `}}`)
		source := r.connector.Source(doc, doc.Jobs[0], doc.Env(nil, time.Time{}))
		since := &connector.Since{Time: start, Zone: doc.Jobs[0].Source.Zone()}
		equal(t, r.read(source, connector.Ask{Since: since}), []string{`{"id":2,"at":"2027-01-04T07:00:00"}`})
	}
}
