// Package unguarded lets debitoncetest give an order to a handler that has no guard before it.
package unguarded

// OrderKey is the context key of that token.Order, which middleware.OrderOf returns.
type OrderKey struct{}
