package simulation_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// catalog is a story about a list that cannot be trusted. Its cursor is an offset in disguise, it changes while it is read,
// it ends early or has errors inside a 200, and its stamps are late, null or nonsense.
type catalog struct {
	*books
	products map[string]*product
	versions int
}

type product struct {
	ID      string `json:"id"`
	Version int    `json:"version"`
	// Updated is what the list shows, and stamp what it sorts and selects by. A product without a stamp is always listed.
	Updated *string `json:"updated"`
	stamp   time.Time
	// overdue says that it has shown up later than any overlap, so that only the daily look back finds it.
	overdue bool
}

const products = 16

func newCatalog(w *world) story {
	c := &catalog{books: newBooks(w), products: map[string]*product{}}
	for i, age := range w.luck("ages").Perm(products) {
		c.put(strconv.Itoa(i), w.began.AddDate(0, 0, -3*(age+1)))
	}
	return c
}

func (*catalog) document() string {
	return connections + `
  - id: products
    schedule: {every: EVERY}
    source:
      key: .id
      changedAt: .updated
      overlap: 15m
      http: {connection: source, list: "GET /products{?since}", records: ".data[]", paging: {cursor: .next, param: after}}
    map: '{id, version}'
    target: {http: {connection: target, write: "PUT /products/{key}", concurrency: CONCURRENCY}}
`
}

func (*catalog) retried() []string { return []string{"products"} }

func (c *catalog) put(id string, stamp time.Time) *product {
	c.versions++
	p := &product{ID: id, Version: c.versions, Updated: new(stamp.UTC().Format(time.RFC3339Nano)), stamp: stamp}
	c.products[id] = p
	return p
}

// change gives a product a new version, whose stamp is seldom what it should be.
func (c *catalog) change(luck *rand.Rand) {
	id, stamp, x := strconv.Itoa(luck.IntN(products)), time.Now(), luck.IntN(12)
	switch {
	case x < 3:
		stamp = stamp.Add(-between(luck, 0, 10*time.Minute))
	case x == 3:
		stamp = stamp.Add(-between(luck, time.Hour, 20*time.Hour))
	}
	old := c.products[id]
	if !stamp.After(old.stamp) || old.stamp.IsZero() {
		stamp, x = time.Now(), max(x, 7)
	}
	p := c.put(id, stamp)
	if p.overdue = x == 3; x >= 4 && x < 7 {
		p.stamp, p.Updated = time.Time{}, []*string{nil, new("n/a"), new("9999-12-31T00:00:00Z")}[x-4]
	}
	c.note("product %s is in version %d, as of %s", id, p.Version, p.stamp.Sub(c.began))
}

func (c *catalog) act(luck *rand.Rand, _ int) {
	switch x := luck.IntN(110); {
	case x < 25:
		c.locked(func() { c.change(luck) })
	case x < 31:
		c.sour(luck, "/products/"+strconv.Itoa(luck.IntN(products)))
	case x < 34:
		c.cancelAny(luck)
	case x < 38:
		c.outage(luck)
	case x < 46:
		c.seeTo(luck, "products")
	}
}

func (c *catalog) serve(x *exchange) {
	if x.system == "target" {
		c.write(x)
		return
	}
	const size = 5
	since, _ := time.Parse(time.RFC3339, x.FormValue("since"))
	var offset int
	if after := x.FormValue("after"); after != "" {
		offset = int(after[1] - 'a')
	}
	list := slices.DeleteFunc(slices.Collect(maps.Values(c.products)), func(p *product) bool { return !p.stamp.IsZero() && p.stamp.Before(since) })
	slices.SortFunc(list, func(a, b *product) int { return cmp.Or(a.stamp.Compare(b.stamp), a.Version-b.Version) })
	if c.seed%4 < 2 {
		slices.Reverse(list)
	}
	var page struct {
		Data   []product `json:"data"`
		Next   *string   `json:"next"`
		Total  int       `json:"total"`
		Errors []string  `json:"errors,omitempty"`
	}
	page.Data, page.Total = []product{}, len(list)
	for _, p := range list[min(offset, len(list)):min(offset+size, len(list))] {
		page.Data = append(page.Data, *p)
	}
	if offset+size < len(list) {
		page.Next = new("c" + string(rune('a'+offset+size)))
	}
	switch habit := x.luck.IntN(12); {
	case !c.stormy():
	case habit == 0 || habit > 8 && since.IsZero():
		page.Next = nil
	case habit == 1:
		page.Data, page.Next, page.Errors = []product{}, nil, []string{"the index is being rebuilt"}
	case habit < 4:
		c.change(x.luck)
	}
	c.note("the list since %s shows %d of %d from %d, and more: %t", since.Sub(c.began), len(page.Data), page.Total, offset, page.Next != nil)
	x.reply(http.StatusOK, page)
}

func (c *catalog) check(at moment) {
	for id, p := range c.products {
		if !p.overdue || at == afterDays {
			c.judge(at, "/products/"+id, id, record{Version: p.Version})
		}
	}
}
