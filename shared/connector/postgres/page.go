package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/connector"
)

// pageBytes is the size at which a page of wide rows ends early.
const pageBytes = 8 << 20

var tooLarge = fmt.Sprintf("the row is larger than the limit of %d MB", connector.MaxRecordBytes>>20)

// position is a cursor. Pages follow the order of the key columns, each from the last key of the one before,
// so a page costs the same wherever it is and no change to other rows shifts it.
type position struct {
	After []string `json:"after,omitempty"`
	// Nulls is the last page of several: the rows with a NULL in their key, which no comparison finds.
	Nulls   bool      `json:"nulls,omitempty"`
	Limit   int       `json:"limit"`
	Horizon time.Time `json:"horizon,omitzero"`
	// Unstamped says that the query is widened to the rows without a change time.
	Unstamped bool `json:"unstamped,omitempty"`
	// LeftOut is a table whose rows without one the query leaves out. That is told at a position of its own, which is Ended.
	LeftOut string `json:"leftOut,omitempty"`
	Ended   bool   `json:"ended,omitempty"`
}

// row is a record and the text of its key columns, or no key if one of them is NULL.
type row struct {
	record json.RawMessage
	key    []string
}

func (s *Source) page(ctx context.Context, query statement, at position) (connector.Page, error) {
	rows, more, err := s.fetch(ctx, query, at)
	if err != nil {
		return connector.Page{}, err
	}
	page := connector.Page{Horizon: at.Horizon}
	next := position{Nulls: true, Limit: s.PageSize, Horizon: at.Horizon, Unstamped: at.Unstamped, LeftOut: at.LeftOut}
	if more {
		// The last row was read only to see whether it shares a key with those before it, which then wait for it.
		next.Limit, rows = min(s.PageSize, len(rows)+len(rows)/4+1), withoutLastKey(rows)
	}
	several := !at.Nulls && (more || at.After != nil)
	if several {
		rows = slices.DeleteFunc(rows, func(r row) bool { return r.key == nil })
	}
	switch {
	case more && (at.Nulls || len(rows) == 0):
		return connector.Page{}, s.errorf(connector.Refused,
			"more than a page of rows have NULL or the same value in %s; set keyColumns to columns that are unique together",
			strings.Join(s.KeyColumns, ", "))
	case more:
		next.Nulls, next.After = false, rows[len(rows)-1].key
	}
	if next.Ended = !several; several || next.LeftOut != "" {
		cursor, err := json.Marshal(next)
		if err != nil {
			return connector.Page{}, err
		}
		page.Next = string(cursor)
	}
	page.Records, page.Faults = make([]json.RawMessage, len(rows)), map[int]string{}
	for i, r := range rows {
		if page.Records[i] = r.record; len(r.record) > connector.MaxRecordBytes {
			page.Faults[i] = tooLarge
		}
	}
	return page, nil
}

func withoutLastKey(rows []row) []row {
	n := len(rows)
	for n > 0 && slices.Equal(rows[n-1].key, rows[len(rows)-1].key) {
		n--
	}
	return rows[:n]
}

// fetch reads the rows at a position. If there are more than fit a page, it returns one of those too.
func (s *Source) fetch(ctx context.Context, query statement, at position) (rows []row, more bool, err error) {
	size := 0
	err = s.run(ctx, func(values [][]byte) bool {
		r := row{record: bytes.Clone(values[0]), key: make([]string, len(values)-1)}
		for i, value := range values[1:] {
			if r.key[i] = string(value); value == nil {
				r.key = nil
				break
			}
		}
		rows = append(rows, r)
		full := size > pageBytes
		size += len(r.record)
		more = full || len(rows) > at.Limit
		return !full
	}, s.pageQuery(query, at))
	return rows, more, err
}

func (s *Source) pageQuery(query statement, at position) statement {
	keys := list(s.KeyColumns, "q.%s", ", ")
	where := ""
	if at.Nulls {
		where = " WHERE " + list(s.KeyColumns, "q.%s IS NULL", " OR ")
	} else if at.After != nil {
		after := make([]string, len(at.After))
		for i, value := range at.After {
			after[i] = query.bind(text(value))
		}
		where = " WHERE (" + keys + ") > (" + strings.Join(after, ", ") + ")"
	}
	// The limit is not bound, or it would fill a placeholder that the user's query has no value for.
	limit := strconv.Itoa(at.Limit + 1)
	// The inner level keeps a plan that has to sort from making JSON of rows that it then drops.
	query.sql = fmt.Sprintf("SELECT row_to_json(q.*), %[1]s FROM (SELECT * FROM %s%s ORDER BY %[1]s LIMIT %[4]s) q ORDER BY %[1]s",
		keys, query.sql, where, limit)
	return query
}
