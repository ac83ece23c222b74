package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/debitonce/debitonce/internal/testenv"
	"github.com/debitonce/debitonce/ledger"
)

var gaps = []time.Duration{150 * time.Millisecond, 300 * time.Millisecond, 500 * time.Millisecond}

// clickTwice clicks one spot twice. It waits for the first click's effect, and until whatever came of it takes clicks again.
// It reports false if a click was not delivered, or if the machine was so slow that the two were a second apart.
func (b *tab) clickTwice(at point, gap time.Duration, tookEffect func() bool) bool {
	b.t.Helper()
	start := time.Now()
	b.clickAt(at)
	time.Sleep(time.Until(start.Add(gap)))
	quick := b.tryClickAt(at) == nil && time.Since(start) < time.Second
	// While its form is on the way, the old page looks settled.
	for !tookEffect() && time.Since(start) < 15*time.Second {
		time.Sleep(30 * time.Millisecond)
	}
	time.Sleep(200 * time.Millisecond) // A wrong second submit leaves no sign to wait for.
	b.until(`document.getAnimations().length === 0 && !$("button:disabled")`)
	b.do("input.releaseActions", object{}, nil) // A click that failed halfway leaves the button down, and the next would be lost.
	return quick && tookEffect()
}

// covering returns a spot where a link on one page lies under a button on the page that it leads to.
func (b *tab) covering(link, button string) point {
	b.t.Helper()
	back := value[string](b, `location.href`)
	b.follow(link)
	at := b.aim(button)
	b.open(back)
	value[bool](b, fmt.Sprintf(`Boolean(Object.assign(%s.style, {position: "fixed", left: "%dpx", top: "%dpx", zIndex: 1}))`, element(link), at.X-10, at.Y-10))
	return at
}

func TestASecondClickMovesNoMoney(t *testing.T) {
	eachBrowser(t, settings{}, func(t *testing.T, tab *tab) {
		d := startDemo(t, testenv.SQLite(t))
		_, err := d.books.Transfer(t.Context(), ledger.Transfer{ID: "demo:savings", From: "demo:bank", To: "demo:wallet", Amount: 10_000_00})
		must(t, err)
		cases := []struct {
			name            string
			aim             func() point
			debits, credits int
		}{
			{"a top-up", func() point { return tab.aim(".top-ups form:last-child button") }, 0, 1},
			{"the 100 submits", func() point { return tab.aim("#burst") }, 1, 0},
			{"a link that Pay replaces", func() point { return tab.covering("#bills li a", "#pay") }, 0, 0},
		}
		year := 2000
		for _, c := range cases {
			for _, gap := range gaps {
				testenv.Eventually(t, "two clicks within a second", func() bool {
					year++
					tab.open(fmt.Sprintf("%s/months/%d-01", d.url, year))
					debits, credits := d.moves()
					moved := func() bool {
						nowDebits, nowCredits := d.moves()
						return nowDebits >= debits+c.debits && nowCredits >= credits+c.credits
					}
					if !tab.clickTwice(c.aim(), gap, moved) {
						return false
					}
					t.Logf("%s, %v apart", c.name, gap)
					d.wantMoves(debits+c.debits, credits+c.credits)
					return true
				})
			}
		}
	})
}

// The manual's stylesheet is tried on a checkout that has no other defence, and that checkout is tried without it.
func TestTheManualsRecipeStopsASecondClick(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "recipes.md"))
	must(t, err)
	_, recipe, _ := strings.Cut(string(manual), "```css\n")
	recipe, _, _ = strings.Cut(recipe, "```")

	eachBrowser(t, settings{}, func(t *testing.T, tab *tab) {
		for style, want := range map[string]int64{recipe: 1, "": 2} {
			var paid atomic.Int64
			shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					paid.Add(1)
					http.Redirect(w, r, "/", http.StatusSeeOther)
					return
				}
				fmt.Fprintf(w, `<!doctype html><style>%s</style><form method="post"><button>Top up</button></form><p>%d paid</p>`, style, paid.Load())
			}))
			t.Cleanup(shop.Close)
			testenv.Eventually(t, "two clicks within a second, the second on the new page", func() bool {
				paid.Store(0)
				tab.open(shop.URL)
				at, start := tab.aim("button"), time.Now()
				tab.clickAt(at)
				tab.shows("p", "1 paid")
				time.Sleep(time.Until(start.Add(300 * time.Millisecond)))
				tab.clickAt(at)
				return time.Since(start) < time.Second
			})
			tab.until(`document.getAnimations().length === 0`)
			tab.shows("p", fmt.Sprint(want, " paid"))
			tab.follow("button")
			tab.shows("p", fmt.Sprint(want+1, " paid"))
		}
	})
}
