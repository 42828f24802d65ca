package config

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/laufwerk/laufwerk/shared/expr"
)

// Deletions says which records a sync removes from its target.
type Deletions struct {
	When    *expr.Expr `json:"when,omitzero" doc:"Is true for a record that the source marks as deleted, such as .isDeleted."`
	Missing bool       `json:"missing,omitzero" doc:"Also removes what a complete read no longer has, and what the filter now leaves out."`
	AtMost  Limit      `json:"atMost" default:"10%" doc:"How much one read may remove without approval: a share of the job's records, or a number."`
}

// Limit is a number of records, or a percentage of them.
type Limit struct {
	Count   int64
	Percent float64
}

func (l Limit) String() string {
	if l.Percent > 0 {
		return strconv.FormatFloat(l.Percent, 'f', -1, 64) + "%"
	}
	return strconv.FormatInt(l.Count, 10)
}

// MarshalText implements encoding.TextMarshaler.
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Limit) UnmarshalText(text []byte) error {
	number, isShare := strings.CutSuffix(string(text), "%")
	if percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64); isShare && err == nil && percent >= 0 && percent <= 100 {
		*l = Limit{Percent: percent}
		return nil
	}
	count, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || count < 0 {
		return fmt.Errorf("%q is neither a share up to 100%%, such as 10%%, nor a whole number of records", text)
	}
	*l = Limit{Count: count}
	return nil
}

// DeletedWhen returns the condition that marks a record as deleted, or nil.
func (j *Job) DeletedWhen() *expr.Expr {
	if j.Deletions == nil {
		return nil
	}
	return j.Deletions.When
}

// RemovesMissing reports whether the job removes what its source no longer has, or its filter leaves out.
func (j *Job) RemovesMissing() bool { return j.Deletions != nil && j.Deletions.Missing }

// ListsState reports whether the source's list, if asked for everything, has every record that exists.
func (s *Source) ListsState() bool { return s.Capabilities().List && !s.Uses(expr.PlannedAt) }

// Steering returns, as a query, those of a run's variables that steer the job away from what it declares.
func (j *Job) Steering(set map[string]string) string {
	differing := url.Values{}
	for name, value := range set {
		if value != j.Variables[name] && j.Steers(name) {
			differing.Set(name, value)
		}
	}
	return differing.Encode()
}

// ParseVariables reads variables that have been stored as a query, as Steering gives them.
func ParseVariables(query string) map[string]string {
	values, _ := url.ParseQuery(query) // Laufwerk wrote it
	variables := map[string]string{}
	for name := range values {
		variables[name] = values.Get(name)
	}
	return variables
}

// Locating says what a target needs of a mapped record, besides its key, to read and remove it.
type Locating struct {
	// Fields are the members that it needs, unless it needs the Whole record.
	Fields []string
	Whole  bool
	// Required are those of the fields without which a removal would go astray.
	Required []string
	// Unique says that the fields alone name a record in the target, whatever its key.
	Unique bool
}

// Locating returns what the target needs to remove a record. A nil target needs nothing.
func (t *Target) Locating() Locating {
	if locator, ok := t.spec().(interface{ locating() Locating }); ok {
		return locator.locating()
	}
	return Locating{}
}

func (t *PostgresTarget) locating() Locating { return Locating{Fields: t.KeyColumns, Unique: true} }

// locating includes what the URLs of writes need, since a remove that is added later will need that too.
func (h *HTTPTarget) locating() (l Locating) {
	for _, r := range h.requests() {
		for _, e := range r.Exprs() {
			needed := r == h.Remove || r == h.Read
			if fields, known := e.Fields(); known && (needed || e != r.Body) {
				if l.Fields = append(l.Fields, fields...); r == h.Remove {
					l.Required = append(l.Required, fields...)
				}
			} else if needed {
				l.Whole = true
			}
		}
	}
	slices.Sort(l.Fields)
	l.Fields = slices.Compact(l.Fields)
	l.Unique = h.Remove != nil && !h.Remove.Uses(expr.Key) && !h.Remove.Uses(expr.TargetKey)
	return l
}

// Archives reports whether the target's remove leaves the record there, under its ID.
func (t *Target) Archives() bool {
	if t == nil || t.HTTP == nil || t.HTTP.Remove == nil {
		return false
	}
	method := t.HTTP.Remove.Method()
	return method == http.MethodPatch || method == http.MethodPut
}

func (p *parser) checkDeletions(path string, job *Job) {
	d := job.Deletions
	if d == nil || job.Kind != Sync || job.Source == nil {
		return
	}
	p.checkCondition(path+".when", job, d.When)
	switch {
	case d.When == nil && !d.Missing:
		p.fail(path, "this needs when, or missing: true; add one of them")
	case job.Target != nil && job.Target.HTTP != nil && !job.Target.CanRemove():
		p.fail(path, "the target has no remove; add a request such as DELETE /customers/{key}")
	case !job.Target.CanRemove():
		p.fail(path, "only an http, postgres or lambda target can remove records; remove this")
	case d.Missing && !job.Source.ListsState() && job.Filter == nil && job.Split == nil:
		p.fail(path+".missing", "the source has no list of all its records, so none is ever missing; use when instead")
	}
}
