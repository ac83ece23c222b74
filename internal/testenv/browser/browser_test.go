package browser_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/debitonce/debitonce/internal/testenv/browser"
)

func TestBrowserRunsAPagesScript(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<html><button onclick="this.textContent = 'paid'">pay</button>`)
	}))
	defer site.Close()

	tab := browser.Browser(t)
	if err := chromedp.Do(tab, chromedp.Navigate(site.URL), chromedp.Click("button")); err != nil {
		t.Fatal(err)
	}
	if text, err := chromedp.Run(tab, chromedp.Text("button")); err != nil || text != "paid" {
		t.Fatalf("the button reads %q, %v", text, err)
	}
}
