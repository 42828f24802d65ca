package simulation_test

import (
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/app/ops"
	"github.com/laufwerk/laufwerk/shared/config"
)

// twoWay is a story about two address books that a pair keeps in step, while people create, edit and delete in both.
// Each gives out its own IDs, and the east one turns what it is sent into upper case. Each edit has a number of its own.
type twoWay struct {
	*world
	// sides has the cards of the books west and east, by ID. A job has the name of the book that it reads.
	sides map[string]map[string]*card
	// carried has the edits that have reached the other book, by their number.
	carried map[int]bool
	// decided has the names of the contacts of which an operator may have given up an edit. It is false once both books agree again.
	decided map[string]bool
	// deleted has, for a book and a name, the card that a person has deleted there.
	deleted      map[string]*card
	edits, cards int
}

// card is a contact in one book.
type card struct {
	values map[string]string
	// readAt is when Laufwerk last asked for it by its ID, and updated says that it has written an edit to it.
	readAt  time.Time
	updated bool
}

var (
	cardFields = []string{"phone", "city"}
	otherBook  = map[string]string{"west": "east", "east": "west"}
)

// lastingCards are never deleted, so that no run finds its whole book gone.
const lastingCards = 2

func newTwoWay(w *world) story {
	s := &twoWay{
		world: w, sides: map[string]map[string]*card{"west": {}, "east": {}},
		carried: map[int]bool{}, decided: map[string]bool{}, deleted: map[string]*card{},
	}
	for range 6 {
		s.write("west")
	}
	return s
}

func (*twoWay) document() string {
	const job = `
  - id: FROM
    schedule: {every: EVERY}
    source: {key: .id, http: {connection: FROM, list: GET /cards, one: "GET /cards/{key}"}}
    map: '{name, phone, city}'
    deletions: {missing: true, atMost: 100}
    target:
      http:
        connection: TO
        find: {request: "GET /cards{?name}", params: {name: .name}}
        create: POST /cards
        update: METHOD /cards/{targetKey}
        remove: DELETE /cards/{targetKey}
        targetKey: .id
        concurrency: CONCURRENCY`
	return `
retention: {entries: 1d}
connections:
  west: {url: "https://target.example.com/west", timeout: 8s}
  east: {url: "https://target.example.com/east", timeout: 8s}
jobs:` + strings.NewReplacer("FROM", "west", "TO", "east", "METHOD", "PATCH").Replace(job) + "\n    twoWay: {with: east}" +
		strings.NewReplacer("FROM", "east", "TO", "west", "METHOD", "PUT").Replace(job)
}

func (*twoWay) retried() []string { return []string{"west", "east"} }

func (s *twoWay) act(luck *rand.Rand, _ int) {
	book := s.retried()[luck.IntN(2)]
	switch x := luck.IntN(110); {
	case x < 60:
		s.locked(func() { s.touch(luck, book, x < 8) })
	case x < 68:
		s.locked(func() { s.write(book) })
	case x < 74:
		s.resolve(luck)
	case x < 76:
		s.cancelAny(luck)
	case x < 78:
		s.pause(luck, book)
	case x < 80:
		s.outage(luck)
	}
}

func (s *twoWay) newValue() string {
	s.edits++
	return "v" + strconv.Itoa(s.edits)
}

func editOf(value string) int {
	n, _ := strconv.Atoi(strings.TrimLeft(value, "vV"))
	return n
}

func (s *twoWay) add(book string, values map[string]string) *card {
	s.cards++
	values["id"] = strconv.Itoa(s.cards)
	s.sides[book][values["id"]] = &card{values: values}
	return s.sides[book][values["id"]]
}

// write has a person write a new card.
func (s *twoWay) write(book string) {
	c := s.add(book, map[string]string{"name": strconv.Itoa(s.cards + 1), "phone": s.newValue(), "city": s.newValue()})
	s.note("a person writes in %s: %v", book, c.values)
}

// touch has a person edit or delete a card. They leave alone one that is being written, which no API can make safe.
func (s *twoWay) touch(luck *rand.Rand, book string, deletes bool) {
	ids := slices.Sorted(maps.Keys(s.sides[book]))
	if len(ids) == 0 {
		return
	}
	c := s.sides[book][ids[luck.IntN(len(ids))]]
	name := c.values["name"]
	if time.Since(c.readAt) < 45*time.Second {
		return
	}
	if s.decided[name] && s.agreeOn(name) {
		s.decided[name] = false
	}
	if deletes && editOf(name) > lastingCards {
		delete(s.sides[book], c.values["id"])
		s.deleted[book+name] = c
		s.note("a person deletes in %s: %v", book, c.values)
		return
	}
	c.values[cardFields[luck.IntN(len(cardFields))]] = s.newValue()
	s.note("a person edits in %s: %v", book, c.values)
}

func (s *twoWay) named(book, name string) *card {
	for _, c := range s.sides[book] {
		if c.values["name"] == name {
			return c
		}
	}
	return nil
}

func (s *twoWay) agreeOn(name string) bool {
	west, east := s.named("west", name), s.named("east", name)
	return west != nil && east != nil &&
		!slices.ContainsFunc(cardFields, func(field string) bool { return !strings.EqualFold(west.values[field], east.values[field]) })
}

// resolve has an operator pick a side for each conflict.
func (s *twoWay) resolve(luck *rand.Rand) {
	for _, job := range s.retried() {
		_ = s.invoke(func(ctx context.Context, p *process) error {
			operator := ops.For(p.App, &config.Client{ID: "admin", Role: config.Admin}).Failures
			failures, _, err := operator.List(ctx, job, "", 100)
			if err != nil {
				return err
			}
			for _, f := range failures {
				if f.Conflict == nil {
					continue
				}
				winner := f.Conflict[luck.IntN(2)]
				s.locked(func() {
					s.note("an operator lets %s win %s's %s: %s", winner, job, f.Key, f.Error)
					for _, c := range slices.Concat(slices.Collect(maps.Values(s.sides[job])), slices.Collect(maps.Values(s.deleted))) {
						if c.values["id"] == f.Key {
							s.decided[c.values["name"]] = true
						}
					}
				})
				_, _ = operator.Resolve(ctx, job, ops.Pick{Key: f.Key, Winner: winner, ConflictID: f.ConflictID})
			}
			return nil
		})
		s.sleep(20 * time.Second)
	}
}

func (s *twoWay) serve(x *exchange) {
	path := strings.Split(x.URL.Path+"/", "/")
	book, id := path[1], path[3]
	c, sent := s.sides[book][id], map[string]string{}
	_ = json.Unmarshal(x.body, &sent)
	switch {
	case x.Method == http.MethodGet && id == "":
		list := []map[string]string{}
		for _, id := range slices.Sorted(maps.Keys(s.sides[book])) {
			if values, name := s.sides[book][id].values, x.FormValue("name"); name == "" || name == values["name"] {
				list = append(list, values)
			}
		}
		x.reply(http.StatusOK, list)
		return
	case x.Method == http.MethodPost:
		c = s.created(book, sent["name"])
	case c == nil:
		x.reply(http.StatusNotFound, nil)
		return
	case x.Method == http.MethodGet:
		c.readAt = time.Now()
		x.reply(http.StatusOK, c.values)
		return
	case x.Method == http.MethodDelete:
		for _, field := range cardFields {
			s.overwritten(book, c, field, s.edits)
		}
		delete(s.sides[book], id)
	default:
		c.updated = true
	}
	_, everDecided := s.decided[c.values["name"]]
	s.note("%s in %s of %v: %v", x.Method, book, c.values, sent)
	for _, field := range cardFields {
		if value := sent[field]; value != "" && editOf(value) != editOf(c.values[field]) {
			s.overwritten(book, c, field, editOf(value))
			if s.carried[editOf(value)], c.values[field] = true, value; book == "east" {
				c.values[field] = strings.ToUpper(value)
			}
		} else if value != "" && value != c.values[field] && !everDecided {
			s.violated("the echo of %s is written to %s", value, book)
		}
	}
	if c.readAt = time.Now(); s.stormy() && x.luck.IntN(15) == 0 {
		x.reply(http.StatusBadGateway, nil)
	} else {
		x.reply(http.StatusOK, c.values)
	}
}

// created adds a card for Laufwerk.
func (s *twoWay) created(book, name string) *card {
	if s.named(book, name) != nil {
		s.violated("contact %s is created twice in %s", name, book)
	}
	if old := s.deleted[book+name]; old != nil && old.updated && !s.decided[name] {
		s.violated("contact %s, whom a person has deleted in %s, comes back unasked", name, book)
	}
	delete(s.deleted, book+name)
	return s.add(book, map[string]string{"name": name})
}

// overwritten judges Laufwerk's replacing a value by the edit with the given number.
func (s *twoWay) overwritten(book string, c *card, field string, by int) {
	if old := editOf(c.values[field]); old != 0 && (!s.carried[old] || by < old) && !s.decided[c.values["name"]] {
		s.violated("edit %d of contact %s is lost in %s", old, c.values["name"], book)
	}
}

func (s *twoWay) check(at moment) {
	if at != afterDays {
		s.after(time.Millisecond, func() {
			for range 3 {
				s.resolve(s.luck("operator"))
				s.sleep(2 * time.Minute)
			}
		})
		return
	}
	for book, cards := range s.sides {
		for _, c := range cards {
			if name := c.values["name"]; !s.agreeOn(name) {
				s.violated("%s has %v, and the other book %v", book, c.values, s.named(otherBook[book], name))
			}
		}
	}
}
