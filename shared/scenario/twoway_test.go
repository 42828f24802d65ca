package scenario_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/laufwerk/laufwerk/shared/app/ops"
	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/ledger/pair"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/scenario"
)

// addressBook is an API that gives out its own IDs, and keeps each e-mail address in lower case.
type addressBook struct {
	URL string

	mu       sync.Mutex
	contacts map[string]map[string]string
	lastID   int
	writes   int
	// afterWrite, if set, runs after a write has taken effect, and gives the status of its answer.
	afterWrite func(contact map[string]string) int
}

func newAddressBook(t *testing.T, firstID int) *addressBook {
	b := &addressBook{contacts: map[string]map[string]string{}, lastID: firstID - 1}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	b.URL = server.URL
	return b
}

func (b *addressBook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	id := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/contacts"), "/")
	if r.Method == http.MethodPost {
		b.lastID++
		id = strconv.Itoa(b.lastID)
		b.contacts[id] = map[string]string{}
	}
	w.Header().Set("Content-Type", "application/json")
	switch contact := b.contacts[id]; {
	case id == "":
		list := []map[string]string{}
		for _, id := range slices.Sorted(maps.Keys(b.contacts)) {
			if email := r.URL.Query().Get("email"); email == "" || strings.EqualFold(email, b.contacts[id]["email"]) {
				list = append(list, b.contacts[id])
			}
		}
		_ = json.NewEncoder(w).Encode(list)
	case contact == nil:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodGet:
		_ = json.NewEncoder(w).Encode(contact)
	case r.Method == http.MethodDelete:
		b.writes++
		delete(b.contacts, id)
	default:
		if b.writes++; r.Method == http.MethodPut {
			clear(contact)
		}
		_ = json.NewDecoder(r.Body).Decode(&contact)
		if contact["id"], contact["email"] = id, strings.ToLower(contact["email"]); b.afterWrite != nil {
			w.WriteHeader(b.afterWrite(contact))
		}
		_ = json.NewEncoder(w).Encode(contact)
	}
}

func (b *addressBook) do(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

func (b *addressBook) add(email, name, city string) {
	b.do(func() {
		b.lastID++
		id := strconv.Itoa(b.lastID)
		b.contacts[id] = map[string]string{"id": id, "email": email, "name": name, "city": city}
	})
}

func (b *addressBook) edit(id, field, value string) { b.do(func() { b.contacts[id][field] = value }) }

func (b *addressBook) lines() (lines []string) {
	b.do(func() {
		for _, c := range b.contacts {
			lines = append(lines, strings.ToLower(c["email"])+" "+c["name"]+" "+c["city"])
		}
	})
	slices.Sort(lines)
	return lines
}

// twoBooks is a pair: out goes from the CRM to the shop, which takes patches, and back the other way, with whole records.
type twoBooks struct {
	*world
	crm, shop *addressBook
}

const pairedJobs = `
connections: {crm: {url: %s}, shop: {url: %s}}
clients: [{id: viewer, role: viewer, tokenSecret: VIEWER}, {id: operator, role: operator, tokenSecret: OPERATOR}]
jobs:
  - id: out
    twoWay: {with: back, conflict: %s}
    onError: next
    source: {key: .id, http: {connection: crm, list: GET /contacts, one: "GET /contacts/{key}"}}
    map: '{email, name, city}'
    deletions: {missing: true}
    target:
      http:
        connection: shop
        find: {request: "GET /contacts{?email}", params: {email: .email}}
        create: POST /contacts
        update: PATCH /contacts/{targetKey}
        remove: DELETE /contacts/{targetKey}
        targetKey: .id
  - id: back
    onError: next
    source: {key: .id, http: {connection: shop, list: GET /contacts, one: "GET /contacts/{key}"}}
    map: '{email, name, city}'
    deletions: {missing: true}
    target:
      http:
        connection: crm
        find: {request: "GET /contacts{?email}", params: {email: .email}}
        create: POST /contacts
        update: PUT /contacts/{targetKey}
        remove: DELETE /contacts/{targetKey}
        targetKey: .id
`

// pairStory runs a story in which Ada is 1 in the CRM and 101 in the shop, and both agree.
func pairStory(t *testing.T, conflict string, story func(t *testing.T, p twoBooks)) {
	scenario.Run(t, func(t *testing.T, w *world) {
		p := twoBooks{w, newAddressBook(t, 1), newAddressBook(t, 101)}
		w.SetSecret("VIEWER", "the-token-of-the-viewer")
		w.SetSecret("OPERATOR", "the-token-of-the-operator")
		w.Apply(fmt.Sprintf(pairedJobs, p.crm.URL, p.shop.URL, conflict))
		p.crm.add("Ada@Example.com", "Ada", "London")
		p.agree(1, "ada@example.com Ada London")
		story(t, p)
	})
}

// run runs the jobs one after the other, and returns how many writes that took.
func (p twoBooks) run(jobs ...string) (writes int) {
	for _, job := range jobs {
		p.Manual(job)
	}
	for _, b := range []*addressBook{p.crm, p.shop} {
		b.do(func() { writes, b.writes = writes+b.writes, 0 })
	}
	return writes
}

// agree runs both jobs twice, and checks the writes and that both sides then hold the given contacts.
func (p twoBooks) agree(writes int, contacts ...string) {
	p.T.Helper()
	scenario.Equal(p.T, "writes", p.run("out", "back", "out", "back"), writes)
	scenario.Equal(p.T, "the CRM", p.crm.lines(), contacts)
	scenario.Equal(p.T, "the shop", p.shop.lines(), contacts)
	for _, job := range []string{"out", "back"} {
		for key, f := range p.Failures(job) {
			p.T.Errorf("%s has the open failure %s: %s", job, key, f.Error)
		}
	}
}

func (p twoBooks) call(role, method, path, body string) (int, string) {
	r, answer := httptest.NewRequest(method, "/v1/jobs/"+path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer the-token-of-the-"+role)
	p.Handler().ServeHTTP(answer, r)
	p.Settle()
	return answer.Code, answer.Body.String()
}

func (p twoBooks) resolve(job, key, winner string) {
	p.T.Helper()
	if status, body := p.call("operator", http.MethodPost, job+"/failures/resolve", fmt.Sprintf(`{"key":%q,"winner":%q}`, key, winner)); status != http.StatusAccepted {
		p.T.Fatalf("resolve: %d %s", status, body)
	}
}

func TestTwoWayCreatesOnceAndMatchesWhatBothHave(t *testing.T) {
	pairStory(t, "hold", func(t *testing.T, p twoBooks) {
		p.shop.add("BOB@example.com", "Bob", "Bath")
		p.crm.add("cy@example.com", "Cy", "")
		p.shop.add("cy@example.com", "Cy", "Cork")
		p.agree(2, "ada@example.com Ada London", "bob@example.com Bob Bath", "cy@example.com Cy Cork")
		p.crm.edit("1", "email", "Ada@Lovelace.example")
		p.agree(1, "ada@lovelace.example Ada London", "bob@example.com Bob Bath", "cy@example.com Cy Cork")
	})
}

func TestTwoWayKeepsEditsOfDifferentFields(t *testing.T) {
	pairStory(t, "hold", func(t *testing.T, p twoBooks) {
		p.crm.edit("1", "name", "Ada King")
		p.shop.edit("101", "city", "Ockham")
		p.Manual("back") // it sends whole records
		p.agree(2, "ada@example.com Ada King Ockham")

		// An edit that goes back to what its job last delivered.
		p.shop.edit("101", "name", "Countess")
		p.Manual("back")
		p.crm.edit("1", "name", "Ada King")
		p.agree(2, "ada@example.com Ada King Ockham")

		// An edit between a write and its reading back.
		p.crm.edit("1", "name", "Ada")
		p.shop.do(func() {
			p.shop.afterWrite = func(c map[string]string) int { c["city"] = "Paris"; return http.StatusOK }
		})
		p.agree(2, "ada@example.com Ada Paris")
	})
}

func TestTwoWayHoldsAConflictForAPerson(t *testing.T) {
	pairStory(t, "hold", func(t *testing.T, p twoBooks) {
		p.crm.edit("1", "city", "Paris")
		p.shop.edit("101", "city", "Turin")
		scenario.Equal(t, "writes", p.run("out", "back"), 0)
		_, seen := p.call("operator", http.MethodGet, "out/failures", "")
		contains(t, "the operator's list", seen, `city is \"Paris\" for out and \"Turin\" for back`)
		contains(t, "the operator's list", seen, `"conflict":["out","back"]`)
		if _, seen = p.call("viewer", http.MethodGet, "out/failures", ""); strings.Contains(seen, "Paris") || strings.Contains(seen, "Turin") {
			t.Errorf("a viewer sees %s", seen)
		}
		for role, want := range map[string]int{"viewer": http.StatusForbidden, "operator": http.StatusUnprocessableEntity} {
			status, _ := p.call(role, http.MethodPost, "out/failures/resolve", `{"key":1,"winner":"nobody"}`)
			scenario.Equal(t, role, status, want)
		}

		// A pick does not overwrite a value that nobody has been shown.
		p.shop.edit("101", "city", "Rome")
		p.resolve("out", "1", "out")
		contains(t, "the failure", p.Failures("out")["1"].Error, `"Rome" for back`)
		p.resolve("out", "1", "back")
		scenario.Equal(t, "open failures", len(p.Failures("out"))+len(p.Failures("back")), 0)
		p.agree(1, "ada@example.com Ada Rome")
	})
}

func TestTwoWayRefusesAPickForValuesThatAreListedNoMore(t *testing.T) {
	pairStory(t, "hold", func(t *testing.T, p twoBooks) {
		conflictID := func(role string) string {
			_, body := p.call(role, http.MethodGet, "out/failures", "")
			var list struct{ Items []ops.Failure }
			p.Must(json.Unmarshal([]byte(body), &list))
			return list.Items[0].ConflictID
		}
		pick := func(id string) int {
			status, _ := p.call("operator", http.MethodPost, "out/failures/resolve", fmt.Sprintf(`{"key":1,"winner":"out","conflictId":%q}`, id))
			return status
		}
		p.crm.edit("1", "city", "Paris")
		p.shop.edit("101", "city", "Turin")
		p.run("out")
		seen := conflictID("operator")
		scenario.Equal(t, "what a viewer gets", conflictID("viewer"), "")

		p.shop.edit("101", "city", "Rome")
		p.run("out")
		scenario.Equal(t, "a pick against Turin", pick(seen), http.StatusConflict)
		scenario.Equal(t, "the shop", p.shop.lines(), []string{"ada@example.com Ada Rome"})
		scenario.Equal(t, "a pick against Rome", pick(conflictID("operator")), http.StatusAccepted)
		p.agree(1, "ada@example.com Ada Paris")
	})
}

func TestTwoWayTellsOfWaitingConflicts(t *testing.T) {
	pairStory(t, "hold", func(t *testing.T, p twoBooks) {
		slack := newChat(p.world)
		p.Apply(fmt.Sprintf(pairedJobs+"callbacks: {allowNetworks: [127.0.0.0/8]}\nnotify: [{url: %q, on: [conflicts-waiting], jobs: [out]}]",
			p.crm.URL, p.shop.URL, "hold", slack.url))
		for _, city := range []string{"Turin", "Rome"} {
			slack.hears("without a conflict")
			p.crm.edit("1", "city", "Near "+city)
			p.shop.edit("101", "city", city)
			p.Manual("out")
			slack.hears("of the conflict", "Job out has conflicts waiting")
			p.resolve("out", "1", "back")
		}
	})
}

func TestTwoWayLetsTheNamedJobWin(t *testing.T) {
	pairStory(t, "back", func(t *testing.T, p twoBooks) {
		p.crm.edit("1", "city", "Paris")
		p.crm.edit("1", "name", "Ada King")
		p.shop.edit("101", "city", "Turin")
		p.agree(2, "ada@example.com Ada King Turin")

		// The winner undoes its edit after the loser has given way.
		p.crm.edit("1", "city", "Paris")
		p.shop.edit("101", "city", "Rome")
		p.Manual("out")
		p.shop.edit("101", "city", "Turin")
		p.agree(1, "ada@example.com Ada King Turin")
	})
}

func TestTwoWayDoesNotCopyBackACreateWithoutAnAnswer(t *testing.T) {
	pairStory(t, "hold", func(t *testing.T, p twoBooks) {
		p.crm.add("bob@example.com", "Bob", "Bath")
		p.shop.do(func() {
			p.shop.afterWrite = func(map[string]string) int {
				p.crm.edit("2", "email", "robert@example.com")
				p.shop.afterWrite = nil
				return http.StatusInternalServerError
			}
		})
		started := p.Start("out", queue.Request{})
		scenario.Equal(t, "the status", p.finishPausing(started).Status, queue.Succeeded)
		p.agree(2, "ada@example.com Ada London", "robert@example.com Bob Bath")
	})
}

// finishPausing lets time pass for a run that pauses before it tries a call again.
func (p twoBooks) finishPausing(e *queue.Entry) *queue.Entry {
	p.Advance(time.Minute)
	return p.Entry(e.ID)
}

func TestTwoWayPassesDeletionsOnUnlessTheyMeetAnEdit(t *testing.T) {
	pairStory(t, "hold", func(t *testing.T, p twoBooks) {
		const ada = "ada@example.com Ada London"
		for _, name := range []string{"Bob", "Cy", "Di"} {
			p.crm.add(name+"@example.com", name, "Bath")
			p.Manual("out")
		}
		p.run()
		// The shop deletes a record that its job has never listed.
		p.shop.do(func() { delete(p.shop.contacts, "102") })
		p.agree(1, ada, "cy@example.com Cy Bath", "di@example.com Di Bath")

		p.crm.do(func() { delete(p.crm.contacts, "3"); delete(p.crm.contacts, "4") })
		p.shop.edit("103", "city", "Cork")
		p.shop.edit("104", "city", "Derby")
		scenario.Equal(t, "writes", p.run("out", "back"), 0)
		contains(t, "the failure", p.Failures("out")["3"].Error, `conflict: the record is deleted for out, but city is "Cork" for back`)
		p.resolve("out", "3", "back")
		p.resolve("back", "104", "out")
		scenario.Equal(t, "open failures", len(p.Failures("out"))+len(p.Failures("back")), 0)
		p.agree(2, ada, "cy@example.com Cy Cork")
	})
}

func TestTwoWayKeepsNothingOfAnErasedRecord(t *testing.T) {
	pairStory(t, "hold", func(t *testing.T, p twoBooks) {
		ctx := t.Context()
		p.Must(ops.For(p.App, &config.Client{ID: "admin", Role: config.Admin}).Records.Erase(ctx, "out", "1"))
		doc, err := p.Documents.Current(ctx)
		p.Must(err)
		for job, key := range map[string]string{"out": "1", "back": "101"} {
			half, err := pair.Of(p.Store, doc, doc.Job(job)).Load(ctx, key)
			if err != nil || half.Twin != "" || half.Base != nil {
				t.Errorf("%s keeps %+v: %v", job, half, err)
			}
		}
	})
}

func TestTwoWayJobsTakeTurns(t *testing.T) {
	pairStory(t, "hold", func(t *testing.T, p twoBooks) {
		writing, goOn := make(chan struct{}), make(chan struct{})
		p.crm.edit("1", "city", "Paris")
		p.shop.do(func() {
			p.shop.afterWrite = func(map[string]string) int { close(writing); <-goOn; return http.StatusOK }
		})
		p.Start("out", queue.Request{})
		<-writing
		single := p.Start("back", queue.Request{Type: queue.Single, Params: queue.Params{Key: "101"}})
		claimed, err := p.Queue.Claim(t.Context(), platform.Wakeup{Lane: platform.Exclusive, Group: "back", ID: single.ID})
		if close(goOn); claimed != nil || err != nil {
			t.Fatalf("the other job has started: %v", err)
		}
		p.Expect(p.Finish(single), queue.Succeeded, 0, 1, 0)
	})
}

func TestTwoWayMistakes(t *testing.T) {
	t.Parallel()
	document := fmt.Sprintf(pairedJobs, "https://crm.example.com", "https://shop.example.com", "hold")
	for want, edit := range map[string][2]string{
		"mirror each other":         {"    twoWay: {with: back, conflict: hold}\n", ""},
		"must be hold, or the job":  {"conflict: hold", "conflict: newest"},
		"this is the job itself":    {"with: back", "with: out"},
		"only one of the two":       {"- id: back\n", "- id: back\n    twoWay: {with: out}\n"},
		"reads back what it writes": {`, one: "GET /contacts/{key}"`, ""},
		"add one: true":             {`http: {connection: shop, list: GET /contacts, one: "GET /contacts/{key}"}`, "lambda: {function: shop}"},
		"which fields to keep":      {"    map: '{email, name, city}'\n", ""},
		"tell a new record from":    {`find: {request: "GET /contacts{?email}", params: {email: .email}}`, ""},
	} {
		_, err := config.Parse([]byte(strings.Replace(document, edit[0], edit[1], 1)))
		contains(t, "the mistake", fmt.Sprint(err), want)
	}
	_, err := config.Parse([]byte(`
connections: {a: {urlSecret: A}, b: {urlSecret: B}}
jobs:
  - {id: there, source: {key: .id, postgres: {connection: a, query: "SELECT * FROM people p WHERE true"}}, target: {postgres: {connection: b, table: users, keyColumns: [id]}}}
  - {id: other, source: {key: .id, postgres: {connection: b, query: SELECT * FROM orders}}, target: {postgres: {connection: a, table: people, keyColumns: [id]}}}
  - {id: back, source: {key: .id, postgres: {connection: b, query: SELECT id FROM users}}, target: {postgres: {connection: a, table: public.people, keyColumns: [id]}}}
`))
	contains(t, "the mistake", fmt.Sprint(err), `"there" and "back" mirror each other`)
	scenario.Equal(t, "mistakes", strings.Count(fmt.Sprint(err), "mirror"), 1)
}
