/// <summary>The workloads of src/workloads/, on .NET's primitives.</summary>
static class Workloads
{
    public static void Run(Round round)
    {
        switch (round.Primitive, round.Shape)
        {
            case ("Event", "Plain"): Ring(round, () => new EventLink(new())); break;
            case ("Semaphore", "Plain"): Ring(round, () => new SemaphoreLink(new(0))); break;
            case ("Countdown", "Plain"): Ring(round, () => new CountdownLink([new(1)])); break;
            case ("Event", "Broadcast"): Broadcast(round); break;
            case ("Barrier", "Plain"): Meet(round); break;
            case ("Semaphore", "Permits"): Contend(round, new Permits(new(round.Width))); break;
            case ("SpinLock", "Plain"): Contend(round, new Spinning([new(enableThreadOwnerTracking: false)])); break;
            case ("RwLock", "Plain"): Contend(round, new ReaderWriter(new())); break;
            default: throw new NotSupportedException($"{round.Primitive} {round.Shape}");
        }
    }

    // The links and locks are structs, so that each workload is compiled for each, with no virtual call.

    interface ILink
    {
        void Post();
        void Wait();
    }

    readonly record struct EventLink(ManualResetEventSlim Event) : ILink
    {
        public void Post() => Event.Set();
        public void Wait() { Event.Wait(); Event.Reset(); }
    }

    readonly record struct SemaphoreLink(SemaphoreSlim Semaphore) : ILink
    {
        public void Post() => Semaphore.Release();
        public void Wait() => Semaphore.Wait();
    }

    // CountdownEvent.Reset may not overlap the Signal that ended a wait, so each use takes a new one.
    readonly record struct CountdownLink(CountdownEvent[] Slot) : ILink
    {
        public void Post() => Slot[0].Signal();
        public void Wait() { Slot[0].Wait(); Slot[0] = new(1); }
    }

    interface ILock
    {
        void Enter(bool rare);
        void Exit(bool rare);
    }

    readonly record struct Permits(SemaphoreSlim Semaphore) : ILock
    {
        public void Enter(bool rare) => Semaphore.Wait();
        public void Exit(bool rare) => Semaphore.Release();
    }

    readonly record struct Spinning(SpinLock[] Slot) : ILock
    {
        public void Enter(bool rare) { bool taken = false; Slot[0].Enter(ref taken); }
        public void Exit(bool rare) => Slot[0].Exit(useMemoryBarrier: false);
    }

    readonly record struct ReaderWriter(ReaderWriterLockSlim Lock) : ILock
    {
        public void Enter(bool rare) { if (rare) Lock.EnterWriteLock(); else Lock.EnterReadLock(); }
        public void Exit(bool rare) { if (rare) Lock.ExitWriteLock(); else Lock.ExitReadLock(); }
    }

    /// <summary>Makes values with a cache line's distance between them, until a collection moves them.</summary>
    static T[] Apart<T>(int count, Func<T> make) =>
        Enumerable.Range(0, count).Select(_ => { GC.KeepAlive(new byte[128]); return make(); }).ToArray();

    /// <summary>The measured thread of a hand-off: a gap, then a timed operation, until the round is over.</summary>
    static void Lead(Round round, Action operation)
    {
        var (gap, lap) = (round.Gap(0), new Lap(round.Meter));
        while (lap.Next())
        {
            gap.Spend();
            long start = lap.Start();
            operation();
            lap.Stop(start);
        }
        lap.Finish();
    }

    static void Ring<T>(Round round, Func<T> make) where T : struct, ILink
    {
        bool lastTrip = false;
        var links = Apart(round.Threads, make);
        round.OnThreads(thread =>
        {
            T own = links[thread], next = links[(thread + 1) % links.Length];
            if (thread == 0)
            {
                void Trip() { next.Post(); own.Wait(); }
                Lead(round, Trip);
                Volatile.Write(ref lastTrip, true);
                Trip();
                return;
            }
            var hold = round.Hold(thread);
            for (bool last = false; !last;)
            {
                own.Wait();
                last = Volatile.Read(ref lastTrip);
                hold.Spend();
                next.Post();
            }
        });
    }

    static void Broadcast(Round round)
    {
        bool over = false;
        var events = Apart(2, () => new ManualResetEventSlim());
        CountdownEvent working = new(0);
        round.OnThreads(thread =>
        {
            int turn = 0;
            if (thread == 0)
            {
                Lead(round, () =>
                {
                    working = new(round.Threads - 1);
                    events[turn ^ 1].Reset();
                    events[turn].Set();
                    working.Wait();
                    turn ^= 1;
                });
                Volatile.Write(ref over, true);
                events[turn].Set();
                return;
            }
            for (var hold = round.Hold(thread); ; turn ^= 1)
            {
                events[turn].Wait();
                if (Volatile.Read(ref over)) return;
                hold.Spend();
                working.Signal();
            }
        });
    }

    static void Meet(Round round)
    {
        long lastMeeting = -1;
        var barrier = new Barrier(round.Threads);
        round.OnThreads(thread =>
        {
            if (thread == 0)
            {
                Lead(round, barrier.SignalAndWait);
                Volatile.Write(ref lastMeeting, barrier.CurrentPhaseNumber);
                barrier.SignalAndWait();
                return;
            }
            var hold = round.Hold(thread);
            for (long meeting = 0; ; meeting++)
            {
                hold.Spend();
                barrier.SignalAndWait();
                if (Volatile.Read(ref lastMeeting) == meeting) return;
            }
        });
    }

    static void Contend<T>(Round round, T shared) where T : struct, ILock
    {
        round.OnThreads(thread =>
        {
            var (hold, gap, rares, lap) = (round.Hold(thread), round.Gap(thread), round.Rare(thread), new Lap(round.Meter));
            // With no rare operations this starts at zero, and never comes back to it.
            long untilRare = rares.Draw();
            while (lap.Next())
            {
                bool rare = --untilRare == 0;
                if (rare) untilRare = rares.Draw();
                long start = lap.Start();
                shared.Enter(rare);
                hold.Spend();
                shared.Exit(rare);
                lap.Stop(start);
                gap.Spend();
            }
            lap.Finish();
        });
    }
}
