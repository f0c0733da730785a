// Package embedding shows how to extend kubemoor, and how to test code that uses it.
// It is all in the test files; run them with
//
//	go test -v ./examples/embedding
package embedding
