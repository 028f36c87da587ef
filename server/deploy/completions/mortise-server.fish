complete -c mortise-server -l bind -d 'The addresses or host names to listen on. One that starts with - is skipped if the machine lacks it.' -r -f
complete -c mortise-server -l port -d 'The TCP port; 0 for none.' -r -f
complete -c mortise-server -l tcp-backlog -d 'How many connections may wait to be accepted.' -r -f
complete -c mortise-server -l tcp-keepalive -d 'The idle seconds after which new connections are probed; 0 for never.' -r -f
complete -c mortise-server -l maxclients -d 'The most connections at once.' -r -f
complete -c mortise-server -l io-backend -d 'io_uring, epoll, or auto for io_uring where the system allows it.' -r -f
complete -c mortise-server -l io-threads -d 'The threads that serve clients. With more than 1, one runs the commands and the others have the sockets.' -r -f
complete -c mortise-server -l io-coalesce-usec -d 'The most microseconds by which a busy server with many clients may delay a request, so as to serve several in one round. 0 for none.' -r -f
complete -c mortise-server -l prefetch-keys -d 'Whether the keys of commands are loaded into the CPU\'s cache ahead of their turn. Turn it off only to measure what that gives.' -r -f
complete -c mortise-server -l loglevel -d 'debug, verbose, notice, warning or nothing.' -r -f
complete -c mortise-server -l logfile -d 'The file that the log is added to; "" for standard output.' -r -F
complete -c mortise-server -l syslog-enabled -d 'Whether the log also goes to syslog.' -r -f
complete -c mortise-server -l syslog-ident -d 'The name under which it does.' -r -f
complete -c mortise-server -l syslog-facility -d 'Its facility: user, or local0 to local7.' -r -f
complete -c mortise-server -l hide-user-data-from-log -d 'Whether keys, values and the errors that may quote them are left out of the log.' -r -f
complete -c mortise-server -l shutdown-on-sigterm -d 'The options of SHUTDOWN that SIGTERM stands for: default, or some of save, nosave, now and force.' -r -f
complete -c mortise-server -l shutdown-on-sigint -d 'The same for SIGINT.' -r -f
complete -c mortise-server -l disable-thp -d 'Whether the process does without transparent huge pages.' -r -f
complete -c mortise-server -l oom-score-adj -d 'Whether the process sets its score for the kernel\'s OOM killer: no, yes or relative to its first one, or absolute.' -r -f
complete -c mortise-server -l oom-score-adj-values -d 'The scores of a primary, of a replica, and of a child process, of which there is none.' -r -f
complete -c mortise-server -l server-cpulist -d 'The CPUs of the threads that serve clients, as in 0,2-3,8-15:2; "" for any.' -r -f
complete -c mortise-server -l bio-cpulist -d 'Those of the threads that write the AOF, free values and train codecs.' -r -f
complete -c mortise-server -l aof-rewrite-cpulist -d 'Those of the thread that writes the base of the AOF.' -r -f
complete -c mortise-server -l bgsave-cpulist -d 'Those of the thread that writes any other snapshot.' -r -f
complete -c mortise-server -l locale-collate -d 'The locale by which SORT ALPHA and Lua order text. With "", a server takes its environment\'s.' -r -f
complete -c mortise-server -l availability-zone -d 'A name that INFO gives, for clients that prefer a near replica.' -r -f
complete -c mortise-server -l pidfile -d 'A file that holds the process\'s id while it runs.' -r -F
complete -c mortise-server -l daemonize -d 'Whether the process goes into the background, unless it is supervised.' -r -f
complete -c mortise-server -l supervised -d 'systemd to tell that when the server is ready, auto to do so if it listens, or no.' -r -f
complete -c mortise-server -l unixsocket -d 'The path of a Unix socket to listen on.' -r -f
complete -c mortise-server -l unixsocketperm -d 'Its permissions, in octal; 0 leaves them to the umask.' -r -f
complete -c mortise-server -l unixsocketgroup -d 'Its group; "" for the process\'s.' -r -f
complete -c mortise-server -l timeout -d 'The idle seconds after which a connection is closed, unless it is waiting for something; 0 for never.' -r -f
complete -c mortise-server -l tls-port -d 'The TCP port for TLS; 0 for none.' -r -f
complete -c mortise-server -l tls-cert-file -d 'The server\'s certificate chain, as PEM.' -r -F
complete -c mortise-server -l tls-key-file -d 'Its private key, as PEM.' -r -F
complete -c mortise-server -l tls-key-file-pass -d 'The password of that key, if it is encrypted.' -r -f
complete -c mortise-server -l tls-client-cert-file -d 'The chain that it shows the servers that it connects to, if that is another.' -r -F
complete -c mortise-server -l tls-client-key-file -d 'Its private key.' -r -F
complete -c mortise-server -l tls-client-key-file-pass -d 'The password of that key.' -r -f
complete -c mortise-server -l tls-replication -d 'Whether a replica connects to its primary with TLS.' -r -f
complete -c mortise-server -l tls-cluster -d 'Whether the cluster\'s bus and MIGRATE use TLS.' -r -f
complete -c mortise-server -l tls-ca-cert-file -d 'The authorities of clients\' and other servers\' certificates, as PEM.' -r -F
complete -c mortise-server -l tls-ca-cert-dir -d 'A folder of such files.' -r -F
complete -c mortise-server -l tls-auth-clients -d 'Whether a client needs a certificate: yes, optional or no.' -r -f
complete -c mortise-server -l tls-protocols -d 'TLSv1.2, TLSv1.3, or "" for both.' -r -f
complete -c mortise-server -l tls-ciphers -d 'The cipher suites of TLS 1.2, as a list for OpenSSL; "" for all that have ECDHE and AEAD.' -r -f
complete -c mortise-server -l tls-ciphersuites -d 'Those of TLS 1.3; "" for all.' -r -f
complete -c mortise-server -l tls-prefer-server-ciphers -d 'Whether the server\'s order of the suites counts, and not the client\'s.' -r -f
complete -c mortise-server -l tls-session-caching -d 'Whether clients can resume a session, which spares them most of a handshake.' -r -f
complete -c mortise-server -l tls-session-cache-size -d 'The most sessions that are kept for that, up to a million; 0 for a million.' -r -f
complete -c mortise-server -l tls-session-cache-timeout -d 'The seconds for which one is kept.' -r -f
complete -c mortise-server -l requirepass -d 'The password of the user default; "" for none.' -r -f
complete -c mortise-server -l aclfile -d 'A file of user lines, for ACL LOAD and ACL SAVE.' -r -F
complete -c mortise-server -l acl-pubsub-default -d 'What a new user starts with: resetchannels or allchannels.' -r -f
complete -c mortise-server -l acllog-max-len -d 'The most entries in ACL LOG.' -r -f
complete -c mortise-server -l protected-mode -d 'Whether only clients on this machine may connect while default needs no password.' -r -f
complete -c mortise-server -l enable-debug-command -d 'Who may use DEBUG: no, yes, or local for clients on this machine.' -r -f
complete -c mortise-server -l enable-protected-configs -d 'Who may change dir and dbfilename with CONFIG SET: no, yes or local.' -r -f
complete -c mortise-server -l databases -d 'The number of databases. A node of a cluster has one.' -r -f
complete -c mortise-server -l slowlog-log-slower-than -d 'The microseconds from which a command is in SLOWLOG; negative for never.' -r -f
complete -c mortise-server -l slowlog-max-len -d 'The most entries in SLOWLOG.' -r -f
complete -c mortise-server -l slowlog-entry-max-argc -d 'The most words that an entry keeps.' -r -f
complete -c mortise-server -l slowlog-entry-max-string-len -d 'The most bytes that it keeps of each.' -r -f
complete -c mortise-server -l latency-monitor-threshold -d 'The milliseconds from which LATENCY notes a spike; 0 for never.' -r -f
complete -c mortise-server -l latency-tracking -d 'Whether each command has a histogram of its durations.' -r -f
complete -c mortise-server -l latency-tracking-info-percentiles -d 'The percentiles of those that INFO gives.' -r -f
complete -c mortise-server -l proto-max-bulk-len -d 'The longest argument, and the longest string.' -r -f
complete -c mortise-server -l client-query-buffer-limit -d 'A client with more input than this waiting to be run is disconnected.' -r -f
complete -c mortise-server -l max-reply-size -d 'A command whose reply would be larger gets an error in its place.' -r -f
complete -c mortise-server -l client-output-buffer-limit -d 'class hard soft seconds: how much unsent output a normal, replica or pubsub client may have.' -r -f
complete -c mortise-server -l notify-keyspace-events -d 'The letters of the keyspace events to publish, and of the channels to publish them on.' -r -f
complete -c mortise-server -l tracking-table-max-keys -d 'The most keys whose readers are remembered for client-side caching; 0 for no limit.' -r -f
complete -c mortise-server -l maxmemory -d 'The most memory for data; 0 for no limit.' -r -f
complete -c mortise-server -l maxmemory-clients -d 'The most memory for all clients, as a size or a percentage of maxmemory, past which the largest are closed; 0 for no limit.' -r -f
complete -c mortise-server -l maxmemory-policy -d 'What goes at the limit: noeviction, or allkeys- or volatile- and the name of a policy.' -r -f
complete -c mortise-server -l maxmemory-samples -d 'How many keys a sampling policy looks at for each victim.' -r -f
complete -c mortise-server -l lfu-log-factor -d 'The higher it is, the more hits an LFU counter needs to rise.' -r -f
complete -c mortise-server -l lfu-decay-time -d 'The idle minutes for which an LFU counter loses one; 0 for never.' -r -f
complete -c mortise-server -l tiering -d 'Whether values go to the disk at maxmemory, and come back when they are used.' -r -f
complete -c mortise-server -l tiering-dir -d 'The folder in which the server makes its own for cold values; "" for dir.' -r -F
complete -c mortise-server -l tiering-max-size -d 'The most disk space for cold values, of which a quarter is kept for dead ones; 0 for half of what is free at the start.' -r -f
complete -c mortise-server -l tiering-max-value-size -d 'A value with more memory than this never goes cold.' -r -f
complete -c mortise-server -l activedefrag -d 'Whether keys and values are moved in the background, to reduce fragmentation.' -r -f
complete -c mortise-server -l value-codec -d 'What compresses values in memory: tokens, fsst, lz4, zstd, or none.' -r -f
complete -c mortise-server -l value-codec-delay -d 'The milliseconds between two passes of compression. A value must stay unchanged for one to two of them.' -r -f
complete -c mortise-server -l value-codec-training-size -d 'The bytes of similar values for which a model is trained, on half of them.' -r -f
complete -c mortise-server -l lazyfree-lazy-eviction -d 'Whether a large value that is evicted is freed on another thread.' -r -f
complete -c mortise-server -l lazyfree-lazy-expire -d 'Whether a large value that expires is freed on another thread.' -r -f
complete -c mortise-server -l lazyfree-lazy-server-del -d 'Whether a large value that a command overwrites is freed on another thread.' -r -f
complete -c mortise-server -l lazyfree-lazy-user-del -d 'Whether DEL acts as UNLINK.' -r -f
complete -c mortise-server -l lazyexpire-nested-arbitrary-keys -d 'Whether SCAN and RANDOMKEY remove the expired keys that they come across in a transaction or a script.' -r -f
complete -c mortise-server -l lazyfree-lazy-user-flush -d 'Whether a flush is ASYNC unless it says SYNC.' -r -f
complete -c mortise-server -l busy-reply-threshold -d 'The milliseconds after which a script\'s server answers other clients with BUSY; 0 for never.' -r -f
complete -c mortise-server -l lua-memory-limit -d 'The most memory that Lua may use for scripts, and again for functions.' -r -f
complete -c mortise-server -l string-encoding -d 'The encoding of strings that are edited in place.' -r -f
complete -c mortise-server -l list-encoding -d 'The encoding of large lists.' -r -f
complete -c mortise-server -l hash-encoding -d 'The encoding of large hashes.' -r -f
complete -c mortise-server -l set-encoding -d 'The encoding of large sets.' -r -f
complete -c mortise-server -l zset-encoding -d 'The encoding of large sorted sets.' -r -f
complete -c mortise-server -l stream-encoding -d 'The encoding of streams.' -r -f
complete -c mortise-server -l list-small-encodings -d 'The encodings that a list tries first, in order; "" for none.' -r -f
complete -c mortise-server -l hash-small-encodings -d 'The encodings that a hash tries first, in order; "" for none.' -r -f
complete -c mortise-server -l set-small-encodings -d 'The encodings that a set tries first, in order; "" for none.' -r -f
complete -c mortise-server -l zset-small-encodings -d 'The encodings that a sorted set tries first, in order; "" for none.' -r -f
complete -c mortise-server -l list-max-listpack-size -d 'The most elements in a list\'s listpack, or -1 to -5 for a size of 4 to 64 KiB.' -r -f
complete -c mortise-server -l list-compress-depth -d 'How many nodes at each end of a large list stay uncompressed; 0 compresses none.' -r -f
complete -c mortise-server -l hash-max-listpack-entries -d 'The most fields in a hash\'s listpack.' -r -f
complete -c mortise-server -l hash-max-listpack-value -d 'The longest field or value in a hash\'s listpack.' -r -f
complete -c mortise-server -l set-max-intset-entries -d 'The most members in an intset.' -r -f
complete -c mortise-server -l set-max-listpack-entries -d 'The most members in a set\'s listpack.' -r -f
complete -c mortise-server -l set-max-listpack-value -d 'The longest member in a set\'s listpack.' -r -f
complete -c mortise-server -l zset-max-listpack-entries -d 'The most members in a sorted set\'s listpack.' -r -f
complete -c mortise-server -l zset-max-listpack-value -d 'The longest member in a sorted set\'s listpack.' -r -f
complete -c mortise-server -l stream-node-max-bytes -d 'The size at which a stream starts a new block; 0 for no limit.' -r -f
complete -c mortise-server -l stream-node-max-entries -d 'The most entries in a stream\'s block; 0 for no limit.' -r -f
complete -c mortise-server -l stream-idmp-duration -d 'The seconds for which a stream remembers a producer\'s message.' -r -f
complete -c mortise-server -l stream-idmp-maxsize -d 'How many of each producer\'s messages a stream remembers.' -r -f
complete -c mortise-server -l hll-sparse-max-bytes -d 'The size at which a HyperLogLog becomes dense.' -r -f
complete -c mortise-server -l dir -d 'The folder for snapshots and the AOF; "" for none, so that nothing is read or written.' -r -F
complete -c mortise-server -l disk-backend -d 'io_uring, pwrite, or auto for io_uring where the system allows it.' -r -f
complete -c mortise-server -l dbfilename -d 'The name of the snapshot.' -r -f
complete -c mortise-server -l save -d 'Pairs of seconds and changes, after both of which a snapshot is taken; "" for none.' -r -f
complete -c mortise-server -l stop-writes-on-bgsave-error -d 'Whether writes are refused while there are save points and the last snapshot has failed.' -r -f
complete -c mortise-server -l snapshot-format -d 'rdb, which Redis and Valkey load too, or image, which loads faster.' -r -f
complete -c mortise-server -l rdb-dialect -d 'redis or valkey: whose form the TTLs of hash fields take in an RDB and in DUMP.' -r -f
complete -c mortise-server -l rdbcompression -d 'Whether long strings in an RDB are compressed.' -r -f
complete -c mortise-server -l appendonly -d 'Whether every write is logged.' -r -f
complete -c mortise-server -l appendfsync -d 'When the AOF is synced: always before a write is answered, everysec, or no to leave it to the system.' -r -f
complete -c mortise-server -l appenddirname -d 'The folder of the AOF, inside dir.' -r -f
complete -c mortise-server -l appendfilename -d 'What the names of the AOF\'s files start with.' -r -f
complete -c mortise-server -l rdb-key-save-delay -d 'The microseconds by which each key slows a snapshot, to test clients with.' -r -f
complete -c mortise-server -l key-load-delay -d 'The microseconds by which each key slows the load of a snapshot, to test clients with.' -r -f
complete -c mortise-server -l auto-aof-rewrite-percentage -d 'The growth in percent since its last rewrite at which the AOF is rewritten; 0 for never.' -r -f
complete -c mortise-server -l auto-aof-rewrite-min-size -d 'The size up to which the AOF is not rewritten by itself.' -r -f
complete -c mortise-server -l aof-timestamp-enabled -d 'Whether the AOF notes the time each second, so that mortise-file cut can go back to one.' -r -f
complete -c mortise-server -l aof-load-truncated -d 'Whether an AOF that is cut short is loaded up to the cut, and not refused.' -r -f
complete -c mortise-server -l replicaof -d 'The host and the port of the primary to follow. The command REPLICAOF changes it.' -r -f
complete -c mortise-server -l masteruser -d 'The user as whom a replica logs in; "" for default.' -r -f
complete -c mortise-server -l masterauth -d 'Its password; "" for none.' -r -f
complete -c mortise-server -l replica-read-only -d 'Whether a replica refuses its clients\' writes.' -r -f
complete -c mortise-server -l replica-serve-stale-data -d 'Whether a replica answers from the data that it has while its link is down.' -r -f
complete -c mortise-server -l replica-lazy-flush -d 'Whether the data that a full sync replaces is freed on another thread.' -r -f
complete -c mortise-server -l repl-diskless-load -d 'When a replica keeps a full sync\'s snapshot in memory, and not in a file: never, if it has no keys, or always.' -r -f
complete -c mortise-server -l replica-ignore-disk-write-errors -d 'Whether a replica goes on following its primary while it cannot write its AOF.' -r -f
complete -c mortise-server -l replica-ignore-maxmemory -d 'Whether a replica leaves eviction to its primary. One that evicts by itself lacks some of its primary\'s data.' -r -f
complete -c mortise-server -l replica-priority -d 'Sentinel promotes the replica with the lowest; 0 for never.' -r -f
complete -c mortise-server -l replica-announced -d 'Whether Sentinel tells clients of this replica.' -r -f
complete -c mortise-server -l replica-announce-ip -d 'The host under which a primary lists this replica; "" for the address that it connects from.' -r -f
complete -c mortise-server -l replica-announce-port -d 'The port under which it does; 0 for the one that the replica listens on.' -r -f
complete -c mortise-server -l shutdown-timeout -d 'The most seconds for which a shutdown waits for replicas to catch up.' -r -f
complete -c mortise-server -l repl-diskless-sync -d 'Whether a primary sends a snapshot without writing a file. With auto it does if it has no save points, no AOF and no tier.' -r -f
complete -c mortise-server -l repl-diskless-sync-delay -d 'The seconds for which a diskless sync waits for more replicas to share it.' -r -f
complete -c mortise-server -l repl-diskless-sync-max-replicas -d 'That wait ends once this many replicas are waiting; 0 for no such limit.' -r -f
complete -c mortise-server -l repl-backlog-size -d 'How much of the replication stream is kept for replicas that lose their link.' -r -f
complete -c mortise-server -l repl-backlog-ttl -d 'The seconds without a replica after which that is let go; 0 for never.' -r -f
complete -c mortise-server -l repl-ping-replica-period -d 'The seconds between the PINGs that replicas are sent.' -r -f
complete -c mortise-server -l repl-timeout -d 'The seconds of silence after which a link between a primary and a replica is dropped.' -r -f
complete -c mortise-server -l min-replicas-to-write -d 'Writes are refused while fewer replicas than this are keeping up.' -r -f
complete -c mortise-server -l min-replicas-max-lag -d 'The most seconds since its last acknowledgement for which a replica is keeping up; 0 to need none.' -r -f
complete -c mortise-server -l cluster-enabled -d 'Whether the server is a node of a cluster.' -r -f
complete -c mortise-server -l cluster-config-file -d 'The file in which a node keeps what it knows of the cluster. A relative path starts at dir.' -r -F
complete -c mortise-server -l cluster-port -d 'The port of the bus; 0 for the clients\' port plus 10,000.' -r -f
complete -c mortise-server -l cluster-node-timeout -d 'The milliseconds of silence after which a node is suspected of having failed.' -r -f
complete -c mortise-server -l cluster-replica-validity-factor -d 'A replica that has been cut off for more timeouts than this does not take over; 0 for no such limit.' -r -f
complete -c mortise-server -l cluster-replica-no-failover -d 'Whether a replica takes over only when it is told to.' -r -f
complete -c mortise-server -l cluster-allow-replica-migration -d 'Whether a spare replica goes to a primary that has none, and a primary that has lost its last slot follows the winner.' -r -f
complete -c mortise-server -l cluster-migration-barrier -d 'How many replicas a primary keeps when one goes.' -r -f
complete -c mortise-server -l cluster-require-full-coverage -d 'Whether the cluster is down while any slot is not served.' -r -f
complete -c mortise-server -l cluster-allow-reads-when-down -d 'Whether a node answers reads of its own slots while the cluster is down.' -r -f
complete -c mortise-server -l cluster-allow-pubsubshard-when-down -d 'Whether it serves their shard channels then.' -r -f
complete -c mortise-server -l cluster-link-sendbuf-limit -d 'A link of the bus with more unsent bytes than this is closed; 0 for no limit.' -r -f
complete -c mortise-server -l cluster-preferred-endpoint-type -d 'What clients are sent to: ip, hostname, or unknown-endpoint for the host that they already use.' -r -f
complete -c mortise-server -l cluster-announce-ip -d 'The address at which others reach this node; "" for the one that they see.' -r -f
complete -c mortise-server -l cluster-announce-hostname -d 'The host name that clients are given for it.' -r -f
complete -c mortise-server -l cluster-announce-human-nodename -d 'A name for people, which other nodes keep in their files.' -r -f
complete -c mortise-server -l cluster-announce-port -d 'The port at which clients reach it; 0 for port.' -r -f
complete -c mortise-server -l cluster-announce-tls-port -d 'The port at which they do with TLS; 0 for tls-port.' -r -f
complete -c mortise-server -l cluster-announce-bus-port -d 'The port at which other nodes reach its bus; 0 for the one that it listens on.' -r -f
complete -c mortise-server -l s3fifo.small-ratio -d 'The small queue\'s share of the bytes.' -r -f
complete -c mortise-server -l s3fifo.ghost-ratio -d 'How many evicted keys are remembered, for each that is cached.' -r -f
complete -c mortise-server -l s3fifo.promotion-hits -d 'The hits in the small queue that move a key to the main one.' -r -f
complete -c mortise-server -l s3fifo.exact-ghosts -d 'Whether evicted keys are remembered in an exact queue, by their bytes, as simulators do. Otherwise each takes two bytes, and its stay varies.' -r -f
complete -c mortise-server -l adaptive.objective -d 'What should miss least: the reads, or the bytes that are read.' -r -f
complete -c mortise-server -l adaptive.tolerance -d 'The hits that it gives up for each eviction to stop sampling early. With 0 it always draws 3 times maxmemory-samples keys, and one more.' -r -f
complete -c mortise-server -l wtinylfu.window-ratio -d 'The window\'s share of the bytes.' -r -f
complete -c mortise-server -l wtinylfu.protected-ratio -d 'The protected segment\'s share of the main cache.' -r -f
complete -c mortise-server -l wtinylfu.sample-factor -d 'The counts are halved after this many uses for each key.' -r -f
complete -c mortise-server -l gdsf.admission -d 'Whether a newcomer is refused if it has the lowest priority, as in the paper. Simulators usually admit every key.' -r -f
complete -c mortise-server -l lhd.samples -d 'The keys that are compared for each victim.' -r -f
complete -c mortise-server -l lhd.explorer-ratio -d 'The share of the keys that are spared to learn from.' -r -f
complete -c mortise-server -l lz4.dictionary-bytes -d 'The bytes of samples that a value may refer to. They are indexed anew for each value that is encoded.' -r -f
complete -c mortise-server -l zstd.level -d 'The level of compression.' -r -f
complete -c mortise-server -l zstd.dictionary-bytes -d 'The largest size of a dictionary. It has at most a quarter of the samples\' bytes.' -r -f
complete -c mortise-server -l bf-error-rate -d 'The error rate of a Bloom filter that is made without one. A rate above 0.25 becomes 0.25.' -r -f
complete -c mortise-server -l bf-initial-size -d 'Its capacity.' -r -f
complete -c mortise-server -l bf-expansion-factor -d 'How many times larger each of its layers is than the last; 0 for a filter that does not grow.' -r -f
complete -c mortise-server -l array-slice-size -d 'The indexes in a slice of a new array: a power of two from 256 to 65536.' -r -f
complete -c mortise-server -l array-sparse-kmax -d 'The most elements in a sparse slice, up to 256. With 0, every slice is dense.' -r -f
complete -c mortise-server -l array-sparse-kmin -d 'A dense slice becomes sparse when it is down to so many elements, or to array-sparse-kmax if that is lower.' -r -f
complete -c mortise-server -l json-max-packed-size -d 'The size in bytes up to which a JSON array or object is packed into one buffer, at most 16384. A larger one is a tree.' -r -f
complete -c mortise-server -l json-max-path-steps -d 'The most steps that a JSON command may take to find and change values. A step is about a visit to one value.' -r -f
complete -c mortise-server -l vector-set-index -d 'The index of vector sets that are made or loaded from now on: hnsw, which is approximate, or exact, which scans all vectors.' -r -f
complete -c mortise-server -s v -l version -d 'Print version'
complete -c mortise-server -s h -l help -d 'Print help (see more with \'--help\')'
