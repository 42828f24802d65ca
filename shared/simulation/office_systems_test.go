package simulation_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	pageSize = 4
	// The stock is two pages, each so long that a run may stop within it.
	stockPage = 70
	// confidential is in the content of every submission that gets deleted, and of every record that gets erased.
	confidential = "confidential"
)

type record struct {
	ID      string    `json:"id"`
	Version int       `json:"version"`
	Updated time.Time `json:"updated"`
	Counter int       `json:"counter"`
	// Bad records are refused by the target.
	Bad bool `json:"bad,omitempty"`
	// RefusedFrom is a job from which the target does not take the record before Until.
	RefusedFrom string    `json:"refusedFrom,omitempty"`
	Until       time.Time `json:"until,omitzero"`
	Text        string    `json:"text,omitempty"`
	Deleted     bool      `json:"deleted,omitempty"`
}

func (w *office) change(r record) {
	w.source = slices.DeleteFunc(w.source, func(old record) bool { return old.ID == r.ID })
	w.source = append(w.source, r)
	slices.SortStableFunc(w.source, func(a, b record) int { return a.Updated.Compare(b.Updated) })
}

func (w *office) serve(x *exchange) {
	switch path := x.URL.Path; {
	case path == "/stock":
		w.listStock(x.answer, x.Request)
		x.delay = between(x.luck, 0, 20*time.Second)
	case strings.HasPrefix(path, "/stock/"):
		w.checkReport(x.body)
	case x.system == "source":
		w.read(x.answer, x.Request)
	default:
		w.serveTarget(x.answer, x.Request, x.body)
	}
}

// serveTarget shows a record, or takes one or a batch. It refuses a whole batch for one bad record.
func (w *office) serveTarget(answer http.ResponseWriter, r *http.Request, body []byte) {
	target := w.target
	if r.Method == http.MethodGet {
		if held, exists := target[r.URL.Path]; exists {
			_ = json.NewEncoder(answer).Encode(held)
		} else {
			answer.WriteHeader(http.StatusNotFound)
		}
		return
	}
	if r.Method == http.MethodPut {
		body = []byte("[" + string(body) + "]")
	}
	var batch []record
	job := strings.Split(r.URL.Path, "/")[1]
	refused := func(r record) bool { return r.Bad || r.RefusedFrom == job && time.Now().Before(r.Until) }
	if json.Unmarshal(body, &batch) != nil || slices.ContainsFunc(batch, refused) {
		http.Error(answer, string(body), http.StatusUnprocessableEntity)
		return
	}
	for _, written := range batch {
		path := "/" + job + "/" + written.ID
		target[path] = written
		w.note("the target takes %s in version %d", path, written.Version)
	}
}

// listStock shows a page of the stock, in another order each time.
func (w *office) listStock(answer http.ResponseWriter, r *http.Request) {
	records := []record{}
	if page, _ := strconv.Atoi(r.URL.Query().Get("page")); page <= 2 {
		for _, i := range w.luck("order").Perm(stockPage) {
			records = append(records, record{ID: strconv.Itoa((page-1)*stockPage + i)})
		}
	}
	_ = json.NewEncoder(answer).Encode(records)
}

func (w *office) read(answer http.ResponseWriter, r *http.Request) {
	if key, one := strings.CutPrefix(r.URL.Path, "/contacts/"); one {
		if i := slices.IndexFunc(w.source, func(c record) bool { return c.ID == key }); i >= 0 {
			_ = json.NewEncoder(answer).Encode(w.source[i])
		} else {
			answer.WriteHeader(http.StatusNotFound)
		}
		return
	}
	since, _ := time.Parse(time.RFC3339, r.URL.Query().Get("since"))
	counter, _ := strconv.Atoi(r.URL.Query().Get("since"))
	parent, byParent := strings.CutPrefix(r.URL.Path, "/notes/")
	changed := slices.DeleteFunc(append([]record{}, w.source...), func(c record) bool {
		return c.Updated.Before(since) || c.Counter < counter || byParent && c.ID != parent
	})
	page, _ := strconv.Atoi(r.URL.Query().Get("page"))
	first := min((page-1)*pageSize, len(changed))
	_ = json.NewEncoder(answer).Encode(changed[first:min(first+pageSize, len(changed))])
}
