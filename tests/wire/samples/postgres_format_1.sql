-- pg_dump of format 1, which every later release must open. Never edit it.
-- Each key had three requests. Times were then moved past 2100: a count from the future is kept, as after a clock step.
CREATE TABLE public.throttlegate_counters (
    key text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    mark_ms bigint NOT NULL,
    count bigint NOT NULL,
    extra bigint NOT NULL,
    expires_s bigint NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE public.throttlegate_format (
    version integer NOT NULL
);
INSERT INTO public.throttlegate_counters VALUES ('default:fixed:127.0.0.1:e99353942057ca14', 'fixed_window:86400', 4198209979209, 3, 86400, 4198296379);
INSERT INTO public.throttlegate_counters VALUES ('default:sliding:127.0.0.1:e99353942057ca14', 'sliding_window:86400', 4198209979234, 3, 0, 4198382779);
INSERT INTO public.throttlegate_counters VALUES ('default:tokens:127.0.0.1:e99353942057ca14', 'token_bucket:86400', 4198209979278, 2, 86399770, 4198235900);
INSERT INTO public.throttlegate_counters VALUES ('default:locked:127.0.0.1:e99353942057ca14', 'fixed_window:86400', 4198209979282, 1, 86400, 4198296379);
INSERT INTO public.throttlegate_counters VALUES ('default:locked:127.0.0.1:e99353942057ca14', 'lockout', 4198209979293, 2000000001, 172800, 4198382779);
INSERT INTO public.throttlegate_format VALUES (1);
ALTER TABLE ONLY public.throttlegate_counters
    ADD CONSTRAINT throttlegate_counters_pkey PRIMARY KEY (key, kind);
ALTER TABLE ONLY public.throttlegate_format
    ADD CONSTRAINT throttlegate_format_pkey PRIMARY KEY (version);
CREATE INDEX throttlegate_counters_expiry ON public.throttlegate_counters USING btree (expires_s);
