package simulation_test

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// crm is a story about a target that gives out its own IDs, and knows no idempotency keys.
// Its customers are found by their email, and some keys share one.
type crm struct {
	*books
	// customers are the target's. A customer's ID there is its index.
	customers []record
	newest    map[string]record
	versions  int
}

// Two keys share an email if they differ by emails.
const crmKeys, emails = 12, 8

func newCRM(w *world) story { return &crm{books: newBooks(w), newest: map[string]record{}} }

func (*crm) document() string {
	return connections + `
  - id: customers
    source: {key: .id, changedAt: .updated, input: {}}
    trigger: {path: customers, public: true}
    target:
      http:
        connection: target
        find: {request: "GET /customers{?text}", params: {text: .text}}
        create: POST /customers
        update: PUT /customers/{targetKey}
        targetKey: .number
`
}

func (*crm) retried() []string { return []string{"customers"} }

func (c *crm) act(luck *rand.Rand, n int) {
	switch x := luck.IntN(110); {
	case x < 30:
		var records []record
		key := luck.IntN(crmKeys)
		c.locked(func() {
			for _, key := range []int{key, (key + emails) % crmKeys}[:1+luck.IntN(2)] {
				c.versions++
				records = append(records, record{ID: strconv.Itoa(key), Version: c.versions, Updated: time.Now().UTC(), Text: strconv.Itoa(key%emails) + "@example.com"})
			}
		})
		c.trigger("customers", n, records, func() {
			for _, r := range records {
				if c.newest[r.ID].Version < r.Version {
					c.newest[r.ID] = r
				}
			}
		})
	case x < 34:
		c.sour(luck, "/customers/"+strconv.Itoa(luck.IntN(crmKeys)))
	case x < 37:
		c.cancelAny(luck)
	case x < 40:
		c.outage(luck)
	case x < 48:
		c.seeTo(luck, "customers")
	}
}

// customer is how the target shows one.
type customer struct {
	Number string `json:"number"`
	Email  string `json:"text"`
}

func (c *crm) find(email string) int {
	return slices.IndexFunc(c.customers, func(r record) bool { return r.Text == email })
}

func (c *crm) serve(x *exchange) {
	if x.Method == http.MethodGet {
		found := []customer{}
		if i := c.find(x.FormValue("text")); i >= 0 {
			found = append(found, customer{strconv.Itoa(i), c.customers[i].Text})
		}
		x.reply(http.StatusOK, found)
		return
	}
	var r record
	if _ = json.Unmarshal(x.body, &r); c.turnsAway(x, "/customers/"+r.ID) {
		return
	}
	i, _ := strconv.Atoi(strings.TrimPrefix(x.URL.Path, "/customers/"))
	if x.Method == http.MethodPost {
		if c.find(r.Text) >= 0 {
			c.violated("key %s creates a second customer for %s", r.ID, r.Text)
		}
		i, c.customers = len(c.customers), append(c.customers, r)
	}
	c.note("%s of customer %d by key %s in version %d", x.Method, i, r.ID, r.Version)
	switch old := c.customers[i]; {
	case old.ID != r.ID:
		c.violated("key %s overwrites the customer of key %s", r.ID, old.ID)
	case old.Version > r.Version:
		c.violated("customer %s goes back from version %d to %d", r.ID, old.Version, r.Version)
	}
	if c.customers[i], c.held["/customers/"+r.ID] = r, r; !c.losesAnswer(x) {
		x.reply(http.StatusOK, customer{strconv.Itoa(i), r.Text})
	}
}

func (c *crm) check(at moment) {
	for key, r := range c.newest {
		if i := c.find(r.Text); i >= 0 && c.customers[i].ID != key {
			c.judge(afterStorm, "/customers/"+key, key, r) // the other key was first, so this one stays listed
		} else {
			c.judge(at, "/customers/"+key, key, r)
		}
	}
}
