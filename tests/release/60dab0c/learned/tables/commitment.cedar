// Tools that bind the user or lock someone out: bookings, credentials, access.
