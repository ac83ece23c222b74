package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

const (
	declinedBill = "bill-2"
	slowBill     = "bill-3" // The biller takes the payment, but its first answer never comes.
)

// biller stands in for the other company: its API on loopback, and our client of it.
type biller struct {
	*httptest.Server
	mu   sync.Mutex
	paid map[string]bool
}

func startBiller() *biller {
	b := &biller{paid: map[string]bool{}}
	b.Server = httptest.NewServer(b)
	return b
}

func (b *biller) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	bill := r.Header.Get("Idempotency-Key")
	if bill == declinedBill {
		w.WriteHeader(http.StatusPaymentRequired)
		return
	}
	b.mu.Lock()
	repeat := b.paid[bill]
	b.paid[bill] = true
	b.mu.Unlock()
	if bill == slowBill && !repeat {
		<-r.Context().Done()
	}
}

func (b *biller) taken() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.paid)
}

// pay returns an error for anything but a clear yes or no.
func (b *biller) pay(ctx context.Context, bill string) (accepted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.URL, nil)
	if err != nil {
		return false, err
	}
	request.Header.Set("Idempotency-Key", bill)
	response, err := b.Client().Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPaymentRequired {
		return false, fmt.Errorf("the biller answered %s", response.Status)
	}
	return response.StatusCode == http.StatusOK, nil
}
