package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/connector"
	"github.com/laufwerk/laufwerk/shared/expr"
	"github.com/laufwerk/laufwerk/shared/fault"
)

// Source reads a job's records from a query. It is a connector.Source and a connector.Getter.
type Source struct {
	client
	*config.PostgresSource
	// changedAt is nil unless the job is incremental.
	changedAt *expr.Expr
	env       *expr.Env
}

// Source returns the source of a job that has a postgres one, for a run with the given environment.
func (c *Connector) Source(doc *config.Document, job *config.Job, env *expr.Env) *Source {
	p := job.Source.Postgres
	s := &Source{client: c.client(doc, p.Connection), PostgresSource: p, changedAt: job.Source.ChangedAt, env: env}
	s.timezone = job.Source.Timezone
	return s
}

// Read implements connector.Source.
func (s *Source) Read(ctx context.Context, ask connector.Ask) (connector.Page, error) {
	query, err := s.listing(ctx, ask)
	if err != nil {
		return connector.Page{}, err
	}
	at := position{Limit: s.PageSize}
	if ask.Cursor != "" {
		err = json.Unmarshal([]byte(ask.Cursor), &at)
	} else if s.changedAt != nil && ask.ParentKey == "" {
		err = s.survey(ctx, query, &at)
	}
	if err != nil {
		return connector.Page{}, err
	}
	if at.Ended {
		return connector.Page{}, s.errLeftOut(at.LeftOut)
	}
	if at.Unstamped {
		query.sql = subquery(s.widened())
	}
	return s.page(ctx, query, at)
}

// survey finds out what holds for all the pages of an incremental read.
func (s *Source) survey(ctx context.Context, query statement, at *position) (err error) {
	if !s.IgnoreOpenTransactions {
		// This comes first: a transaction that ends in between is then either counted here or seen by the page.
		if at.Horizon, err = s.horizon(ctx); err != nil {
			return err
		}
	}
	if at.Unstamped, err = s.hasUnstamped(ctx, query); err == nil {
		at.LeftOut, err = s.leftOut(ctx, query)
	}
	return err
}

// Get implements connector.Getter.
func (s *Source) Get(ctx context.Context, key string) (json.RawMessage, error) {
	if s.One == "" {
		return nil, s.errorf(connector.Refused, "the source has no query for one record")
	}
	return s.oneRow(ctx, s.One, [][]byte{[]byte(key)})
}

// oneRow returns the row of a query that gives one, or nil if it gives none.
func (c client) oneRow(ctx context.Context, query string, values [][]byte) (json.RawMessage, error) {
	var records []json.RawMessage
	err := c.run(ctx, func(row [][]byte) bool {
		records = append(records, bytes.Clone(row[0]))
		return true
	}, statement{"SELECT row_to_json(q.*) FROM " + subquery(query) + " LIMIT 2", values})
	switch {
	case err != nil || len(records) == 0:
		return nil, err
	case len(records) > 1:
		return nil, c.errorf(connector.Refused, "the query for one record gives several rows")
	case len(records[0]) > connector.MaxRecordBytes:
		return nil, c.errorf(connector.Refused, "%s", fault.Plain(tooLarge))
	}
	return records[0], nil
}

// subquery names a user's query q. That may end in a semicolon or a comment.
func subquery(query string) string { return "(" + strings.TrimRight(query, "; \t\r\n") + "\n) q" }

// listing returns the user's query for an ask, with its values.
func (s *Source) listing(ctx context.Context, ask connector.Ask) (statement, error) {
	switch {
	case ask.ParentKey != "" && s.ByParent != "":
		return statement{subquery(s.ByParent), [][]byte{[]byte(ask.ParentKey)}}, nil
	case ask.ParentKey != "" || s.Query == "":
		return statement{}, s.errorf(connector.Refused, "the source has no query that lists these records")
	}
	env := *s.env
	if ask.Since != nil {
		env.Since, env.SinceMs = ask.Since.Values(time.RFC3339Nano)
	}
	query := statement{sql: subquery(s.Query)}
	var unbounded []int
	for i, param := range s.Params {
		value, err := param.One(ctx, nil, &env)
		if e, ok := errors.AsType[*expr.Error](err); ok {
			return statement{}, s.errorf(connector.Refused, "the value for $%d: %s", i+1, e)
		} else if err != nil {
			return statement{}, err
		}
		if value == nil && ask.Since == nil && usesSince(param) {
			unbounded = append(unbounded, i)
		}
		query.bind(text(value))
	}
	return query, s.bindLowest(ctx, query, unbounded)
}

func usesSince(e *expr.Expr) bool {
	for _, name := range e.Uses().Names {
		if name == expr.Since || name == expr.SinceMs {
			return true
		}
	}
	return false
}

// text returns a string as it is, null as NULL, and anything else as JSON.
func text(value expr.Value) []byte {
	switch value := value.(type) {
	case nil:
		return nil
	case string:
		return append([]byte{}, value...)
	}
	encoded, _ := expr.Encode(value) // what an expression gives can be encoded
	return encoded
}

// bindLowest replaces an unset since with a value below every change. As NULL it would make
// "updated_at >= $1" match nothing, and the job succeed for ever without reading a row.
func (s *Source) bindLowest(ctx context.Context, query statement, params []int) error {
	if len(params) == 0 {
		return nil
	}
	return s.use(ctx, func(ctx context.Context, conn *pgconn.PgConn) error {
		described, err := conn.Prepare(ctx, "", "SELECT FROM "+query.sql, nil)
		for _, i := range params {
			if err == nil && i < len(described.ParamOIDs) {
				query.values[i] = []byte(lowest(described.ParamOIDs[i]))
			}
		}
		return err
	})
}

// lowest returns a value of a type that still works in arithmetic, such as to_timestamp($1 / 1000).
func lowest(oid uint32) string {
	switch oid {
	case pgtype.Int2OID:
		return strconv.Itoa(-1 << 15)
	case pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID:
		return strconv.Itoa(-1 << 31)
	}
	return "0001-01-01T00:00:00Z"
}
