package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/laufwerk/laufwerk/shared/connector"
	"github.com/laufwerk/laufwerk/shared/fault"
)

// Not every use of since can be widened. A query that then leaves out rows without a change time fails after its last page.

// leftOut returns the table that has such rows if the query lists none of them, or else "".
func (s *Source) leftOut(ctx context.Context, query statement) (string, error) {
	name, isColumn := s.changedAt.Field()
	if !isColumn || !slices.ContainsFunc(s.Params, usesSince) || s.widened() != s.Query || mindsNull(s.Query, name) {
		return "", nil
	}
	table, column, err := s.nullableOrigin(ctx, query, name)
	if table == "" || err != nil {
		return "", err
	}
	query.sql = "SELECT WHERE EXISTS (SELECT FROM " + table + " WHERE " + quote(column) + " IS NULL)" +
		" AND NOT EXISTS (SELECT FROM " + query.sql + " WHERE q." + quote(name) + " IS NULL)"
	var found string
	err = s.run(ctx, func([][]byte) bool { found = table; return true }, query)
	return found, err
}

// nullableOrigin returns the table or view that a column of the query is from, and its name there, unless it cannot be NULL.
func (s *Source) nullableOrigin(ctx context.Context, query statement, name string) (table, column string, err error) {
	var origin pgconn.FieldDescription
	err = s.use(ctx, func(ctx context.Context, conn *pgconn.PgConn) error {
		described, err := conn.Prepare(ctx, "", "SELECT * FROM "+query.sql, nil)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(described.Fields, func(f pgconn.FieldDescription) bool { return f.Name == name }); i >= 0 {
			origin = described.Fields[i]
		}
		return nil
	})
	if origin.TableOID == 0 || err != nil {
		return "", "", err
	}
	err = s.run(ctx, func(row [][]byte) bool {
		table, column = string(row[0]), string(row[1])
		return true
	}, statement{
		"SELECT attrelid::regclass, attname FROM pg_attribute WHERE attrelid = $1 AND attnum = $2 AND NOT attnotnull",
		[][]byte{strconv.AppendUint(nil, uint64(origin.TableOID), 10), strconv.AppendUint(nil, uint64(origin.TableAttributeNumber), 10)},
	})
	return table, column, err
}

// mindsNull reports whether a query says what it wants of a NULL in the column.
func mindsNull(sql, column string) bool {
	tokens := tokensOf(sql)
	spellings := []string{strings.ToLower(column), strings.ToLower(quote(column))}
	for i, t := range tokens {
		if t.text == "coalesce" || t.text == "is" && i > 0 && slices.Contains(spellings, tokens[i-1].text) {
			return true
		}
	}
	return false
}

func (s *Source) errLeftOut(table string) error {
	name, _ := s.changedAt.Field()
	return s.errorf(connector.Refused, "%s has rows whose change time is NULL, and the query leaves them out; "+
		"add `OR %s IS NULL` to its condition or, if they are not wanted, `AND %s IS NOT NULL`", fault.Plain(table), fault.Plain(name), fault.Plain(name))
}
