// Package console tests the web console in headless Chromium, under the build tag "browser". It is not public API.
package console
